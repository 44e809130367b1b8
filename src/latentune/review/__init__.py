"""`latentune review`: the labelling loop as a local page.

    page/ -> server -> desk -> store     each change is on disk before it is acknowledged
                         |-> learner     follows the store with a `Labeller`, and publishes what it makes of it
                         '-> cards       items as the page shows them

`serving` starts them all, `guard` keeps others out, and `finishing` writes the results.
"""
