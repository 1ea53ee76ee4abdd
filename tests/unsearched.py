"""`train` without the search, for tests of all that lies beneath it."""

from functools import partial

import mistakebound

train = partial(mistakebound.train, auto=False)
