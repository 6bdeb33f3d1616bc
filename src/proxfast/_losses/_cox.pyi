from proxfast._losses._loss import Loss

class CoxLoss(Loss):
    def __init__(self, efron: bool) -> None: ...
