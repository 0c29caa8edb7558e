"""Writes and reads the pipes of a mount."""

from support.mounts import Mount


def pipe_text(source: str, *steps: str, **keys: object) -> str:
    lines = [f"from = {source}", *(f"step = {step}" for step in steps)]
    return "".join(f"{line}\n" for line in [*lines, *(f"{key} = {value}" for key, value in keys.items())])


class Pipes:
    """The source is on line 1 of each pipe, so its first step is on line 2."""

    def __init__(self, mounted: Mount) -> None:
        self.mounted = mounted
        self.path = mounted.path / ".pipes"

    def write(self, name: str, source: str, *steps: str, **keys: object) -> None:
        self.mounted.load(self.path / f"{name}.pipe", pipe_text(source, *steps, **keys))

    def read(self, name: str) -> str:
        try:
            return self.mounted.read(self.path / name)
        except OSError as error:
            error.add_note(self.mounted.last_error())
            raise

    def run(self, source: str, *steps: str, **keys: object) -> str:
        self.write("p", source, *steps, **keys)
        return self.read("p.csv")

    def refuse(self, source: str, *steps: str, **keys: object) -> str:
        return self.mounted.refuse(self.path / "p.pipe", pipe_text(source, *steps, **keys))

    def pushed(self, name: str) -> list[str]:
        lines = self.read(name).splitlines()
        return [line.removeprefix("pushed: ") for line in lines if line.startswith("pushed: ")]
