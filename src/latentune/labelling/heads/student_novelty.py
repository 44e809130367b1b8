from latentune.labelling.novelty import Novelty


class StudentNovelty(Novelty):
    pass
