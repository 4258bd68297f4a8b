data {
  int<lower=0> N;
  vector[N] y;
}
parameters {
  real mu;
  real<lower=0> sigma;
}
model {
  mu ~ normal(0, 1000);
  sigma ~ exponential(0.001);
  profile("likelihood") {
    y ~ normal(mu, sigma);
  }
}
