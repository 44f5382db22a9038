"""How the axes of an array lie: finding its one reading as (images, channels, height, width)."""

import math

import numpy as np

CHANNELS = (1, 3, 4)  # grey, colour, and colour with transparency
CLEARLY = 0.8  # a reading wins if its images are at most this rough beside another's


def is_square(count: int) -> bool:
    """Tell whether so many values make a square image: grey from 2x2, or in colour from 8x8."""
    grey_side = math.isqrt(count)
    colour_side = math.isqrt(count // 3)
    is_grey = grey_side >= 2 and count == grey_side**2
    is_colour = colour_side >= 8 and count == 3 * colour_side**2
    return is_grey or is_colour


def as_images(values: np.ndarray, name: str, count: int | None = None) -> np.ndarray:
    """View `values` as (images, channels, height, width), with `count` images if that is known.

    Of two readings the clearly smoother one wins, and otherwise it asks.
    """
    if values.dtype.kind not in "buif":
        raise ValueError(f"{name} holds {values.dtype}, not numbers")
    if count is None and is_one_picture(values.shape):
        raise ValueError(
            f"{name} has shape {values.shape}, as one picture has, "
            "and a set needs at least 2 images"
        )
    views = readings(values, count)
    if not views:
        raise ValueError(
            f"{name} has shape {values.shape}, "
            "not images of a height, a width and 1, 3 or 4 channels"
        )
    views = [view for view in views if len(view) == count] or views
    usual = views[0]
    if len(views) == 1:
        return usual

    best, second = sorted(views, key=roughness)[:2]
    squares = [view for view in views if view.shape[2] == view.shape[3]]
    if roughness(best) < CLEARLY * roughness(second):
        # Near copies of one image are smooth across the set too. So smoothness may overrule the
        # usual shape only for the one reading that is square.
        is_only_square = [view.shape for view in squares] == [best.shape]
        if best.shape == usual.shape or is_only_square:
            return best
    else:
        is_grey = usual.shape[1] == 1  # colour in flat rows has no usual order
        if is_grey and (not squares or squares[0] is usual):
            return usual
    raise ValueError(
        f"{name} has shape {values.shape}, which could be images of {best.shape} or, in another "
        f"order, of {second.shape}: bring it to four axes, (images, channels, height, width)"
    )


def is_one_picture(shape: tuple[int, ...]) -> bool:
    """Tell whether this is the shape of a single picture: with channels last, or a grey square."""
    if len(shape) == 3:
        return shape[2] in CHANNELS and min(shape[:2]) > 4
    return len(shape) == 2 and shape[0] == shape[1] and shape[0] > 16


def readings(values: np.ndarray, count: int | None) -> list[np.ndarray]:
    """List the ways to view an array as (images, channels, height, width), the usual one first."""
    if not values.size:
        return []
    if values.ndim == 4:
        return readings_with_channels(values)[:1]  # the axis of channels leaves no doubt
    if values.ndim == 3:
        return grey_readings(values)
    if values.ndim != 2:
        return []

    rows, columns = values.shape
    views = flat_readings(values)
    if rows >= 64 and (columns == count or is_square(columns)):  # perhaps an image a column
        views += flat_readings(values.T)
    return views


def readings_with_channels(values: np.ndarray) -> list[np.ndarray]:
    """List the readings of four axes that have a possible number of channels."""
    views = []
    if values.shape[3] not in (1, 3):
        views.append(values)  # PyTorch's order
    views.append(values.transpose(0, 3, 1, 2))  # from (images, height, width, channels)
    views.append(values.transpose(3, 2, 0, 1))  # from (height, width, channels, images)
    return [view for view in views if view.shape[1] in CHANNELS]


def grey_readings(values: np.ndarray) -> list[np.ndarray]:
    """List the readings of three axes: with the images first, and perhaps with them last."""
    first, second, third = values.shape
    views = [values[:, None]]
    only_usual_is_square = second == third and first != second
    if min(first, second) >= 8 and not only_usual_is_square:
        views.append(values.transpose(2, 0, 1)[:, None])
    return views


def flat_readings(rows: np.ndarray) -> list[np.ndarray]:
    """List the readings of (images, values) as square images."""
    width = rows.shape[1]
    side = math.isqrt(width)
    if side**2 == width:
        return [rows.reshape(-1, 1, side, side)]
    if not is_square(width):
        return []
    side = math.isqrt(width // 3)
    by_channel = rows.reshape(-1, 3, side, side)
    by_pixel = rows.reshape(-1, side, side, 3).transpose(0, 3, 1, 2)
    return [by_channel, by_pixel]


def roughness(images: np.ndarray) -> float:
    """Measure how much neighbouring pixels differ, down or across, whichever is more.

    A wrong reading makes neighbours of unrelated pixels, and so is rough.
    """
    step = 1 + len(images) // 32
    sample = images[::step, :, :512, :512].astype(np.float32)
    down = np.abs(np.diff(sample, axis=2)).sum() / sample.size
    across = np.abs(np.diff(sample, axis=3)).sum() / sample.size
    return max(down, across)
