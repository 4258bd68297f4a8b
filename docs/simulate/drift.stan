// How far a clock drifts in a day, in seconds.
data {
  int<lower=0> N;
  vector[N] seconds;
  real expected;
  real<lower=0> doubt;
}
parameters {
  real drift;
  real<lower=0> jitter;
}
model {
  seconds ~ normal(drift, jitter);
  drift ~ normal(expected, doubt);
  jitter ~ normal(0, 2);
}
