"""Works through items in a child process, so that one that hangs or crashes spoils no other."""

import os
import signal
import traceback
from collections.abc import Callable, Generator, Sequence
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import NoReturn


def each_alone[T, R](
    work: Callable[[T], R], items: Sequence[T], cpu_seconds: float
) -> Generator[R | None]:
    """Yields each item's result, or None if it used more processor time, raised or crashed.

    One child works through them all, and keeps its caches. Another takes over when it dies. The
    caller must have one thread, as a worker has.
    """
    done = 0
    while done < len(items):
        ours, theirs = Pipe(duplex=False)
        if (child := os.fork()) == 0:
            ours.close()
            _work_through(work, items[done:], cpu_seconds, theirs)
        theirs.close()
        try:
            while done < len(items):
                done += 1
                yield ours.recv()
        except EOFError:
            yield None
        finally:
            ours.close()
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _work_through[T, R](
    work: Callable[[T], R], items: Sequence[T], cpu_seconds: float, pipe: Connection
) -> NoReturn:
    # Should the parent die, the next result breaks the pipe and ends this process.
    try:
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        for item in items:
            # Processor time, so that a busy host makes no item look stuck.
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
            pipe.send(work(item))
    except BrokenPipeError:
        pass
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)
