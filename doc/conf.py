"""Sphinx settings. Build the manual with ``make doc``."""

import inspect
import re

from bob_fas_cmfl import __version__

project = "bob_fas_cmfl"
release = __version__
extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
html_show_copyright = False
highlight_language = "console"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
# As plain text. napoleon's own handling garbles an entry for several attributes.
napoleon_custom_sections = ["Attributes"]

SECTION = re.compile(r"^Parameters\n-+\n(.*?)(?=^\w+\n-{3,}$|\Z)", re.M | re.S)
ATTRIBUTES = re.compile(
    SECTION.pattern.replace("Parameters", "Attributes"), SECTION.flags
)
ENTRY = re.compile(r"^(\S.*)\n((?:    .*\n?|\n)+)", re.M)


def term(parameter):
    """Return a parameter's name, type and default."""
    kind = inspect.formatannotation(parameter.annotation).strip("'")
    kind = re.sub(r"\b(\w+\.)+", "", kind)
    return f"**{parameter.name}** (``{kind}``, default ``{parameter.default!r}``)"


def describe_parameters(app, what, name, kind, options, lines):
    """Give an estimator all its parameters, inherited ones too, with their defaults."""
    if what != "class" or not hasattr(kind, "rules"):
        return
    texts = {}
    for base in reversed(kind.__mro__):
        section = SECTION.search(inspect.cleandoc(vars(base).get("__doc__") or ""))
        for names, text in ENTRY.findall(section[1]) if section else ():
            texts |= dict.fromkeys(names.split(", "), text.rstrip())
    if kind.__name__ == "NeuralEstimator":  # Each method lists them.
        lines[:] = SECTION.sub("", "\n".join(lines)).splitlines()
        return
    groups = {}
    for parameter in inspect.signature(kind).parameters.values():
        groups.setdefault(texts[parameter.name], []).append(parameter)
    entries = [f"{'; '.join(map(term, own))}\n{text}" for text, own in groups.items()]
    docstring, fields = "\n".join(lines), "\n\n".join(entries) + "\n\n"
    if not SECTION.search(docstring):
        before_notes = r"(?m)^(?=Notes$|Examples$)|\Z"
        docstring = re.sub(before_notes, "\n\nParameters\n---\n", docstring, count=1)
    heading = ".. rubric:: Parameters\n\n"
    lines[:] = SECTION.sub(lambda _: heading + fields, docstring).splitlines()


def describe_attributes(app, what, name, kind, options, lines):
    """Write the attributes' names as code, so that they keep their last "_"."""

    def listed(section):
        entries = (
            f"{', '.join(f'``{own}``' for own in names.split(', '))}\n{text}"
            for names, text in ENTRY.findall(section[1] + "\n")
        )
        return "Attributes\n---\n" + "\n".join(entries)

    lines[:] = ATTRIBUTES.sub(listed, "\n".join(lines)).splitlines()


def shorten_signature(app, what, name, kind, options, signature, returns):
    """Leave an estimator's many parameters to the list below its name."""
    if what == "class" and hasattr(kind, "rules"):
        return "(...)", None


def setup(app):
    """Run before napoleon, which reads the other sections."""
    app.connect("autodoc-process-docstring", describe_parameters, priority=400)
    app.connect("autodoc-process-docstring", describe_attributes, priority=410)
    app.connect("autodoc-process-signature", shorten_signature)
