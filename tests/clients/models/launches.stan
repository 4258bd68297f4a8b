// Did the launches of a rocket grow more likely to succeed?
data {
  int<lower=0> N;
  array[N] int<lower=0, upper=1> y;
}
transformed data {
  vector[N] launch = linspaced_vector(N, 1, N);
}
parameters {
  real slope, intercept;
}
model {
  [slope, intercept] ~ normal(0, 10);
  y ~ bernoulli_logit(intercept + slope * launch);
}
generated quantities {
  int improving = slope > 0;
}
