"""Which photos were taken in one scene, and which are copies, going by their signatures."""

SIDE = 16  # of a signature's thumbnail
LEVELS = 5  # of each colour in its histogram
SIZE = 3 * SIDE**2 + LEVELS**3
