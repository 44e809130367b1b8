"""`latentune review`: the labelling loop as a local page.

    page/ -> server -> routes -> saving/     her `Work`. Each change is on disk before it is acknowledged
                          |----> desk        what the page shows: the state, `cards`, `finding`, `likeness` and `advice`
                          '----> finishing   the results, in files

The `learner` follows the work with a `Labeller`. A `Standing` puts her word and its guesses side by side.

A label is one text for each item. Only `one_class.py` and `page/one-class/` know that it names one class.
"""
