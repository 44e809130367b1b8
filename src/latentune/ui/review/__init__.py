"""`latentune review`: the labelling loop as a local page.

    page/ -> server -> desk -> store     each change is on disk before it is acknowledged
                         |-> learner     follows the store with a `Labeller`, and publishes what it makes of it
                         '-> rows        a row's telling values; `pictures` reads images

`serving` starts them all, `guard` keeps others out, and `finishing` writes the results.
"""
