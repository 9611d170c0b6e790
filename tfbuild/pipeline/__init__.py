"""From a target to a tested wheel: a file per stage, and what drives them."""
