"""A process to fit in, so that a crash or a hang is an outcome like any other."""

import faulthandler
import multiprocessing


def serve(pipe):
    faulthandler.enable()
    while True:
        task, args = pipe.recv()
        # Unpickling the task imported its module, which the time cap leaves out.
        pipe.send("ready")
        pipe.send(task(*args))


class Worker:
    """Runs one task at a time, and is replaced at need."""

    def __init__(self):
        self.process = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=serve, args=(far_end,), daemon=True)
        self.process.start()
        far_end.close()

    def stop(self):
        if self.process is not None:
            self.process.kill()
            self.process.join()
            self.pipe.close()
            self.process = None

    def run(self, task, *args, time_cap=20):
        """Return the task's outcomes, or those of its crash or hang."""
        if self.process is None:
            self.start()
        try:
            self.pipe.send((task, args))
            self.pipe.recv()
            if self.pipe.poll(time_cap):
                return self.pipe.recv()
            fault = "hang", f"no answer in {time_cap:g} s"
        except (EOFError, ConnectionError):
            self.process.join()
            fault = "crash", f"exit code {self.process.exitcode}"
        self.stop()
        return [fault]
