# Writes glm.csv: unpenalised fits to data that tests/families/test_glm.py makes again.
i <- 1:40
x1 <- sin(i); x2 <- cos(3 * i); years <- 1 + i %% 3
y <- floor(((i * 7) %% 5) * exp(x1))
tight <- glm.control(epsilon = 1e-15, maxit = 200)
fits <- list(
  tweedie = glm(y ~ x1 + x2, statmod::tweedie(1.6, link.power = 0), control = tight),
  negative_binomial = glm(
    y ~ x1 + x2 + offset(log(years)), MASS::negative.binomial(1.5), control = tight
  ),
  binomial = glm(cbind(y, years) ~ x1 + x2, binomial, control = tight)
)
write.csv(sapply(fits, function(fit) c(coef(fit), deviance = deviance(fit))), "glm.csv")
