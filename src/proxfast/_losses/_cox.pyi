from proxfast._inputs._arrays import Array
from proxfast._losses._loss import Loss

class PartialLikelihood(Loss):
    def __init__(self, efron: bool) -> None: ...

def discordance(times: Array, events: Array, weights: Array, risks: Array) -> float: ...
