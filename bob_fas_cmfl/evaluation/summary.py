"""The short tables that end a run."""

from collections.abc import Mapping

import pandas as pd
from tabulate import tabulate

from bob_fas_cmfl.evaluation.rates import Rates


def group_table(tables: Mapping[str, pd.DataFrame], rates: Mapping[str, Rates]) -> str:
    """Return a row for each group: its frames, its failures and its rates."""
    rows = [
        {
            "": group,
            "bona fide\n(failed)": _count(table[table.is_bonafide]),
            "attack\n(failed)": _count(table[~table.is_bonafide]),
            "APCER\nworst": _percent(rates[group].apcer_worst),
            "APCER\npooled": _percent(rates[group].apcer_pooled),
            "BPCER": _percent(rates[group].bpcer),
            "ACER\nworst": _percent(rates[group].acer_worst),
            "HTER\npooled": _percent(rates[group].hter),
            "AUC": _auc(rates[group]),
        }
        for group, table in tables.items()
    ]
    return _layout(rows)


def head_table(rates: Mapping[str, Rates]) -> str:
    """Return a row for each head: what it accepts of each attack."""
    rows = [
        {
            "head": head,
            **{f"APCER\n{t}": _percent(r) for t, r in of_head.apcer_by_type.items()},
            "BPCER": _percent(of_head.bpcer),
            "AUC": _auc(of_head),
        }
        for head, of_head in rates.items()
    ]
    return _layout(rows)


def _layout(rows: list[dict[str, str]]) -> str:
    return tabulate(rows, headers="keys", disable_numparse=True, stralign="right")


def _count(table: pd.DataFrame) -> str:
    return f"{len(table)} ({table.score.isna().sum()})"


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _auc(rates: Rates) -> str:
    return "-" if rates.auc is None else f"{rates.auc:.3f}"
