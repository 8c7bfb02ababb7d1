"""All that differs between blocking and asyncio code.

The rest of the package is written once, as coroutines over a `Wire`. Those over a `BlockingWire` never
suspend, so `finish` runs them on the caller's own thread, with no event loop.
"""

import asyncio
import ssl
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, closing, nullcontext
from typing import TYPE_CHECKING, Any, TypeVar

import httpx2

from ._address import Address

if TYPE_CHECKING:
    from ._leases import Lease

T = TypeVar("T")


class BlockingWire:
    def __init__(self, address: Address, *, pooled: bool = True) -> None:
        self.http = httpx2.Client(**_settings(address, pooled))

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        return self.http.send(request)

    async def stream(self, request: httpx2.Request) -> AsyncGenerator[bytes]:
        with closing(self.http.send(request, stream=True)) as response:
            if not response.is_success:
                response.read()
                response.raise_for_status()
            for chunk in response.iter_bytes():
                yield chunk

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def stop_on_loss(self, lease: "Lease") -> AbstractAsyncContextManager[None]:
        """A thread can't be stopped safely from outside, so blocking code has to ask."""
        return nullcontext()

    async def run_to_end(self, blocking: Callable[[], None]) -> None:
        blocking()

    async def close(self) -> None:
        self.http.close()


class AsyncWire:
    def __init__(self, address: Address, *, pooled: bool = True) -> None:
        self.http = httpx2.AsyncClient(**_settings(address, pooled))

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        return await self.http.send(request)

    async def stream(self, request: httpx2.Request) -> AsyncGenerator[bytes]:
        async with aclosing(await self.http.send(request, stream=True)) as response:
            if not response.is_success:
                await response.aread()
                response.raise_for_status()
            async for chunk in response.aiter_bytes():
                yield chunk

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    @asynccontextmanager
    async def stop_on_loss(self, lease: "Lease") -> AsyncIterator[None]:
        """Cancels the block when the lease is lost, and raises `NotHolder` from it."""
        loop, scope, is_inside = asyncio.get_running_loop(), asyncio.timeout(None), True

        def cancel() -> None:
            if is_inside:
                scope.reschedule(0)

        lease.on_lost(lambda: loop.call_soon_threadsafe(cancel))
        try:
            async with scope:
                yield
        except TimeoutError:
            if scope.expired():
                lease.check()
            raise
        finally:
            is_inside = False

    async def run_to_end(self, blocking: Callable[[], None]) -> None:
        """Runs it on a thread, which no cancellation stops, and which `asyncio.run` waits for."""
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, blocking))

    async def close(self) -> None:
        await self.http.aclose()


Wire = BlockingWire | AsyncWire


def finish(work: Coroutine[Any, Any, T]) -> T:
    try:
        work.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    work.close()
    raise RuntimeError("blocking code has awaited something that needs an event loop")


def awaitable(function: Callable[..., T]) -> Callable[..., Awaitable[T]]:
    """A blocking function as one that the shared coroutines can await."""

    async def call(*arguments: Any) -> T:
        return function(*arguments)

    return call


def finish_each(items: AsyncGenerator[T]) -> Iterator[T]:
    async def step() -> list[T]:
        async for item in items:
            return [item]
        return []

    try:
        while found := finish(step()):
            yield found[0]
    finally:
        finish(items.aclose())


def _settings(address: Address, pooled: bool) -> dict[str, Any]:
    """A wire with no pool belongs to no event loop, and has nothing to close."""
    is_tls = httpx2.URL(address.url).scheme == "https"
    return {
        "headers": {"Authorization": f"Bearer {address.token}"},
        # A proxy from the environment would see the token, and would not find this machine's loopback.
        "trust_env": not address.is_loopback,
        # Loading the system's roots is slow, and plain HTTP has no use for them.
        "verify": is_tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        # Waits hold their connections, so a cap would put a release in a queue behind them.
        "limits": httpx2.Limits(max_connections=None, max_keepalive_connections=20 if pooled else 0),
    }
