"""The parts of an image that are embedded: a project's region, and the crops of a shot."""

from typing import NamedTuple


class Region(NamedTuple):
    """Fractions of the upright image."""

    left: float
    top: float
    right: float
    bottom: float

    def within(self, outer: "Region | None") -> "Region":
        """This part of `outer`, as fractions of the whole image."""
        if outer is None:
            return self
        width, height = outer.right - outer.left, outer.bottom - outer.top
        return Region(
            outer.left + self.left * width,
            outer.top + self.top * height,
            outer.left + self.right * width,
            outer.top + self.bottom * height,
        )


CROPS = (Region(0.22, 0.22, 0.78, 0.78), Region(0.04, 0.08, 0.72, 0.76), Region(0.2, 0.18, 0.98, 0.96))


def view_key(fingerprint: str, region: Region | None) -> str:
    """What an encoder's embedding of that part of an image is cached under."""
    return fingerprint if region is None else f"{fingerprint}@{','.join(f'{edge:.6g}' for edge in region)}"
