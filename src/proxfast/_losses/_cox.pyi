from proxfast._losses._loss import Loss

class PartialLikelihood(Loss):
    def __init__(self, efron: bool) -> None: ...
