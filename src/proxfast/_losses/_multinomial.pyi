from proxfast._losses._loss import Loss

class MultinomialDeviance(Loss):
    def __init__(self, classes: int) -> None: ...
