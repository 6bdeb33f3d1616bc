from proxfast._engine.datafits._datafit import Datafit

class Newton(Datafit):
    def __init__(self, make_loss: object, working_set: object) -> None: ...
