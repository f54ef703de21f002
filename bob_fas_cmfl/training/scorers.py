"""Each trained network's fast twin, made once for a device and a precision."""

from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

from bob_fas_cmfl.networks.base import Network, for_scoring
from bob_fas_cmfl.training.runtime import Runtime

_twins: WeakKeyDictionary[Network, tuple[object, Any]] = WeakKeyDictionary()
_lock = Lock()


def scorer(network: Network, runtime: Runtime) -> Any:
    """Return the twin, made anew if anything has moved or changed the network."""
    with _lock:
        if {next(network.parameters()).device.type, runtime.device.type} != {"cpu"}:
            network.to(runtime.device)
        tensors = (*network.parameters(), *network.buffers())
        state = (runtime, [(tensor.data_ptr(), tensor._version) for tensor in tensors])
        if _twins.get(network, (None,))[0] != state:
            _twins[network] = (state, for_scoring(network.eval(), runtime.dtype))
        return _twins[network][1]
