"""Noticing that a vector's subprocess has died."""

from multiprocessing.process import BaseProcess
from typing import Any

from upslope.core.errors import RunError

PATIENCE = 0.5


class Watched:
    """The pipe to a subprocess. If any has died, it ends the others and raises, where a pipe could hang."""

    def __init__(self, pipe: Any, index: int, vector: Any) -> None:
        self.pipe, self.index, self.vector = pipe, index, vector

    def __getattr__(self, name: str) -> Any:
        return getattr(self.pipe, name)

    def send(self, message: Any) -> None:
        try:
            self.pipe.send(message)
        except ConnectionError as error:
            raise self._death(self.index) from error

    def recv(self) -> Any:
        try:
            # No end of file comes while a child of the dead process still holds its pipe.
            while not self.pipe.poll(PATIENCE):
                for index, process in enumerate(self.vector.processes):
                    gone = process.exitcode is not None and index == self.index and not self.pipe.poll()
                    if process.exitcode or gone:
                        raise self._death(index)
            return self.pipe.recv()
        except (EOFError, ConnectionError) as error:
            raise self._death(self.index) from error

    def _death(self, index: int) -> RunError:
        processes: list[BaseProcess] = self.vector.processes
        processes[index].join(PATIENCE)
        code = processes[index].exitcode
        for process in processes:
            process.terminate()
        # Closing it would wait for answers that will never come.
        self.vector.closed = True
        return RunError(
            f"The subprocess of environment {index} has died, with exit code {code}, so the others were "
            "stopped. If it raised an error, that is printed above. The curriculum can still be saved."
        )
