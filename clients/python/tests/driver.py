"""Makes the calls that the scenarios ask for. clients/driver_test.go describes the protocol."""

import asyncio
import ctypes
import inspect
import os
import ssl
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import firn

ASYNC = sys.argv[1:] == ["asyncio"]
client = None
buffered = {}


def open_client(options):
    tls = None
    if "ca" in options:
        tls = ssl.create_default_context(cafile=options["ca"])
    if "cert" in options:
        tls.load_cert_chain(options["cert"], options["key"])
    return (firn.AsyncClient if ASYNC else firn.Client)(
        options["servers"].split(","),
        identity=options["identity"].split(",") if "identity" in options else None,
        namespace=options.get("namespace"),
        token=Path(options["token-file"]).read_text if "token-file" in options else options.get("token"),
        tls=tls,
        allow_plaintext_tokens="allow-plaintext-tokens" in options,
        timeout=int(options["timeout"]) / 1000,
    )


async def settle(result):
    return await result if inspect.isawaitable(result) else result


async def call(op, *args):
    global client
    match op:
        case "open":
            buffered.clear()
            client = open_client(dict(arg.split("=", 1) for arg in args))
        case "fake":
            buffered.clear()
            starts = dict(zip(args[::2], map(int, args[1::2]), strict=True))
            client = (firn.FakeAsyncClient if ASYNC else firn.FakeClient)(counters=starts)
        case "fail":
            client.fail(args[0] if args else None)
        case "uuid7" | "ulid" if args:
            return " ".join(map(str, await settle(getattr(client, f"{op}_batch")(int(args[0])))))
        case "uuid7" | "ulid":
            return await settle(getattr(client, op)())
        case "close":
            client.close()
        case "next":
            return await settle((client.counter(args[0]) if args else client).next())
        case "buffered":
            return await settle(buffered.setdefault(args[0], client.counter(args[0], buffered=True)).next())
        case "batch":
            source = client.counter(args[1]) if args[1:] else client
            return " ".join(map(str, await settle(source.batch(int(args[0])))))
        case "formatted":
            counter, count = client.formatted(args[0]), int(args[1])
            document = {"scope": args[2], "date": date.fromisoformat(args[3]) if args[3] else None}
            if count == 1:
                return await settle(counter.next(**document))
            return "|".join(await settle(counter.batch(count, **document)))
        case "time":
            given = list(zip(map(int, args[1::2]), args[2::2], strict=True))
            eras = firn.Eras(given) if given else await settle(client.eras())
            return (eras.time_of(int(args[0])) - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(milliseconds=1)
        case "encode":
            return firn.PublicIds(args[1], firn.Keys.load(args[0])).encode(int(args[2]))
        case "decode":
            return firn.PublicIds(args[1], firn.Keys.load(args[0])).decode(args[2])
    return ""


async def caller(each, pause, *words):
    lines = []
    for _ in range(int(each)):
        await asyncio.sleep(int(pause) / 1000)
        start = time.monotonic()
        try:
            result = f"ok\t{await call(*words)}"
        except firn.FirnError as error:
            result = f"{error.code}\t{error}"
        except ValueError as error:
            result = f"bad_argument\t{error}"
        lines.append(f"{int(1000 * (time.monotonic() - start))}\t{result}".replace("\n", " ") + "\n")
    return "".join(lines)


async def on_one_loop(callers, words):
    return await asyncio.gather(*(caller(*words) for _ in range(callers)))


def on_threads(callers, words):
    with ThreadPoolExecutor(callers) as threads:
        return threads.map(lambda _: asyncio.run(caller(*words)), range(callers))


def fork_without_hooks():
    """Forks as uWSGI does, which the interpreter survives only while it has one thread."""
    while threading.active_count() > 1:
        time.sleep(0.1)
    time.sleep(0.1)
    return ctypes.PyDLL(None).fork()


def in_child(fork, words):
    if fork() == 0:
        print(asyncio.run(caller(*words)), end="", flush=True)
        os._exit(0)
    os.wait()


for line in sys.stdin:
    callers, *words = line.rstrip("\n").split("\t")
    if words[2] == "fork":
        in_child(os.fork if words[3] == "os" else fork_without_hooks, words[:2] + words[4:])
        print(flush=True)
    else:
        lines = asyncio.run(on_one_loop(int(callers), words)) if ASYNC else on_threads(int(callers), words)
        print("".join(lines), flush=True)
