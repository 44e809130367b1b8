def distilled(teacher, items, seed):
    return teacher
