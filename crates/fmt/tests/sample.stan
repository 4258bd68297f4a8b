functions {
  real forward(real x);
  array[,] real table(data array[] real times, tuple(real, vector) pair,
                      int number_of_rows) {
    if (number_of_rows < 0)
      reject("negative: ", number_of_rows);
    else if (number_of_rows == 0) {
      return {{1, 2}, {3, 4}};
    } else {
      while (1) {
        break;
      }
    }
    return rep_array(pair.1 + pair.2[1]^2, number_of_rows, size(times) %/% 2);
  }
}
data {
  int<lower=0, upper=10> N, K;
  array[N] vector<lower=-1>[K] y;
}
transformed data {
  matrix[3, 3] rotation = [[cos(angle), -sin(angle), 0],
                           [sin(angle), cos(angle), 0],
                           [0, 0, 1]];
  tuple(real,) single = (.5,);
}
model {
  for (n in 1:N) {
    y[n, :] ~ normal(intercept + slope * predictor[n, 2 : K - 1]'
                     + group_effect[group[n]] .* weight,
                     sigma) T[0, ];
  }
  for (row in y)
    target += -normal_lpdf(row | 0, 1);

  profile("choice") {
    real value = first_condition && !second_condition
                 ? some_function(first_argument)
                 : third_condition ? the_second_value
                 : the_value_otherwise;
    (a, b) = (y[, 1], y[1, ]);
  }
}
