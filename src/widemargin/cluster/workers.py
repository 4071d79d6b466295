"""Talking to Dask: objects that stay on workers, calls to them, and news of their loss."""

import asyncio
import pickle
import warnings
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import Any
from uuid import uuid4

from widemargin.runtime.arrays import Matrix

try:
    import dask.array
    import distributed
except ImportError as error:
    raise ImportError("Work on a cluster needs Dask: install widemargin's extra 'dask'.") from error

#: How long to wait for a worker, when the cluster has none.
_PATIENCE_SECONDS = 120
#: How often a wait for results looks whether any worker is left.
_GLANCE_SECONDS = 1
#: On a worker: the objects that live here. Their actors keep them alive.
_residents: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()


class LostWorkerError(RuntimeError):
    """A resident is gone, or out of reach."""


def current_client() -> Any:
    try:
        return distributed.get_client()
    except ValueError:
        raise ValueError(
            "Work on a cluster needs a Dask client, and there is none. Start one first, with "
            "`from dask.distributed import Client; client = Client()`."
        ) from None


@contextmanager
def connect(address: str) -> Iterator[None]:
    """Make a client of this scheduler the current one."""
    try:
        client = distributed.Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise ValueError(f"No Dask scheduler answers at {address!r}: {error}") from None
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # See `distribute`.
        yield


def distribute(X: Matrix) -> Any:
    """Local rows as a Dask array. The scheduler keeps them, so that a lost worker loses none."""
    height = -(-X.shape[0] // (4 * len(worker_threads(current_client()))))
    return dask.array.from_array(X, chunks=(height, -1), asarray=False, name=False)


def worker_threads(client: Any) -> dict[str, int]:
    """Each worker's address and its number of threads."""
    while not (threads := client.nthreads()):
        try:
            client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
        except TimeoutError:
            raise RuntimeError(
                f"The Dask cluster has had no worker for {_PATIENCE_SECONDS} seconds."
            ) from None
    return dict(sorted(threads.items()))


def _wait(client: Any, futures: Sequence[Any], until: str = "ALL_COMPLETED") -> set[Any]:
    """Return the futures that are done. Dask's own wait would outlast the last worker."""
    while True:
        try:
            return set(distributed.wait(futures, _GLANCE_SECONDS, until).done)
        except TimeoutError:
            worker_threads(client)


def compute(*collections: Any) -> list[Any]:
    """`dask.compute` on the current client."""
    client = current_client()
    futures = client.compute(list(collections))
    try:
        _wait(client, futures)
        return list(client.gather(futures))
    finally:
        _release(futures)


@contextmanager
def persisted(*collections: Any) -> Iterator[Sequence[Any]]:
    """`dask.persist` on the current client, until the block ends."""
    results = current_client().persist(list(collections))
    try:
        yield results
    finally:
        _release(distributed.futures_of(results))


def _release(futures: Sequence[Any]) -> None:
    """Free the workers' memory now: a traceback could keep the futures alive for long."""
    for future in futures:
        future.release()


class _Actor:
    """Holds a resident. Dask neither spills nor copies an actor, and frees it with its future."""

    def __init__(self, name: str, make: Callable[..., Any], *arguments: Any) -> None:
        self.resident = _residents[name] = make(*arguments)


async def _call_resident(name: str, message: bytes) -> bytes:
    if (resident := _residents.get(name)) is None:
        raise LostWorkerError
    method, arguments = pickle.loads(message)
    # In a thread, so that the worker goes on answering the scheduler.
    return pickle.dumps(
        await asyncio.to_thread(attrgetter(method)(resident), *arguments), protocol=5
    )


class Residents:
    """Objects on workers. Calls go through `Client.run`: it fails if a worker dies, where an
    actor's own call can wait for ever, and it needs no direct route to the workers.
    """

    def __init__(
        self, client: Any, make: Callable[..., Any], arguments: Mapping[str, Sequence[Any]]
    ) -> None:
        """Make one on each of these workers."""
        self._client, self._names = client, [f"widemargin-{uuid4().hex}" for _ in arguments]
        #: Calls made, and bytes sent and received.
        self.calls = self.traffic = 0
        self._futures = [
            client.submit(
                _Actor, name, make, *own, key=name, actor=True, workers=[address],
                allow_other_workers=True,
            )
            for name, (address, own) in zip(self._names, arguments.items(), strict=True)
        ]  # fmt: skip
        try:
            _wait(client, self._futures)
            for future in self._futures:
                if future.status == "error":
                    raise future.exception()
            self._homes = client.who_has(self._futures)
        except BaseException:
            self.release()
            raise

    def call(self, method: str, arguments: Mapping[int, Sequence[Any]]) -> dict[int, Any]:
        """Call a method of these residents at the same time, each with its own arguments."""

        async def call_one(number: int) -> Any:
            name, message = self._names[number], pickle.dumps((method, arguments[number]), 5)
            homes = list(self._homes.get(name, ()))
            if not homes or self._futures[number].status != "finished":
                raise LostWorkerError
            (reply,) = (
                await self._client.run(_call_resident, name, message, workers=homes)
            ).values()
            self.traffic += len(message) + len(reply)
            return pickle.loads(reply)

        async def call_all() -> list[Any]:
            return await asyncio.gather(*map(call_one, arguments))

        self.calls += 1
        try:
            return dict(zip(arguments, self._client.sync(call_all), strict=True))
        except OSError as error:
            raise LostWorkerError from error

    def release(self) -> None:
        _release(self._futures)
        self._futures = []


def map_on_cluster(
    function: Callable[[Any, Any], Any],
    shared: Any,
    items: Sequence[Any],
    report: Callable[[Any], None],
) -> None:
    """Report function(shared, item) for each item, as the workers finish them."""
    client = current_client()
    with warnings.catch_warnings():
        # As a task, not scattered, it outlives the workers that hold it.
        warnings.filterwarnings("ignore", "Sending large graph")
        copy = client.submit(_Opaque.itself, _Opaque(shared), pure=False)
    futures = [client.submit(_apply, function, copy, _Opaque(item), pure=False) for item in items]
    try:
        waiting = set(futures)
        while waiting:
            for future in _wait(client, list(waiting), "FIRST_COMPLETED"):
                waiting.remove(future)
                report(future.result())
    finally:
        client.cancel([copy, *futures])


class _Opaque:
    """Keeps Dask from looking inside a value."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def itself(self) -> "_Opaque":
        return self


def _apply(function: Callable[[Any, Any], Any], shared: _Opaque, item: _Opaque) -> Any:
    return function(shared.value, item.value)
