"""`train --auto`: chooses the options of a plain run on held-out rows."""
