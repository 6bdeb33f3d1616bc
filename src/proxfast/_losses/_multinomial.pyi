from proxfast._losses._loss import Loss

class MultinomialLoss(Loss):
    def __init__(self, classes: int) -> None: ...
