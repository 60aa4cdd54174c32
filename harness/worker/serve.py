"""The worker process. It calls the functions that the parent names, one at a time, until the parent goes."""

import faulthandler
import os
import pickle
import queue
import signal
import sys
import threading
from typing import Any, BinaryIO

from harness.errors import Crashed, Failure


def _listen(requests: BinaryIO, inbox: queue.SimpleQueue[bytes]) -> None:
    """End the process when the pipe closes, whatever the main thread is stuck in."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The protocol gets pipes of its own, so that nothing a kernel or driver prints can corrupt it.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()

    while True:
        function, args, deadline = pickle.loads(inbox.get())
        # For a driver that hangs with the interpreter lock held, after the parent has been killed.
        faulthandler.dump_traceback_later(deadline + 5, exit=True)
        reply: Any
        try:
            reply = function(*args)
        except Failure as failure:
            reply = failure
        except Exception as error:  # after a driver's error the context cannot be trusted
            reply = Crashed(f"{type(error).__name__}: {error}")
        faulthandler.cancel_dump_traceback_later()
        sys.stdout.flush()
        pickle.dump(reply, replies)
        replies.flush()
