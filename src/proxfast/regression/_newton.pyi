from proxfast.regression._family import Family

class Newton(Family):
    def __init__(self, make_loss: object, working_set: object) -> None: ...
