if exists('b:current_syntax')
  finish
endif

syntax match stanFunction /\<\a\w*\ze\s*(/
syntax match stanBlock /\<\%(functions\|model\|generated\s\+quantities\)\>/
syntax match stanBlock /\<\%(transformed\s\+\)\=\%(data\|parameters\)\>/
syntax keyword stanConditional if else
syntax keyword stanRepeat for in while
syntax keyword stanStatement break continue return profile print reject fatal_error target jacobian
syntax keyword stanConstraint lower upper offset multiplier
syntax keyword stanType void array tuple int real complex vector row_vector matrix
syntax keyword stanType complex_vector complex_row_vector complex_matrix
syntax keyword stanType ordered positive_ordered simplex unit_vector
syntax keyword stanType sum_to_zero_vector sum_to_zero_matrix corr_matrix cov_matrix
syntax keyword stanType cholesky_factor_corr cholesky_factor_cov
syntax keyword stanType row_stochastic_matrix column_stochastic_matrix
syntax match stanNumber /\%(\<\d[0-9_]*\%(\.[0-9_]*\)\=\|\.\d[0-9_]*\)\%([eE][-+]\=\d[0-9_]*\)\=i\=/
syntax match stanOperator /\~/
syntax match stanString /"[^"]*"/
syntax match stanInclude /#include\s\+\%("[^"]*"\|<[^>]*>\|\S*\)/
syntax keyword stanTodo contained TODO FIXME
syntax match stanComment '//.*' contains=stanTodo,@Spell
syntax region stanComment start='/\*' end='\*/' contains=stanTodo,@Spell
syntax sync ccomment stanComment

highlight default link stanBlock Keyword
highlight default link stanComment Comment
highlight default link stanConditional Conditional
highlight default link stanConstraint StorageClass
highlight default link stanFunction Function
highlight default link stanInclude Include
highlight default link stanNumber Number
highlight default link stanOperator Operator
highlight default link stanRepeat Repeat
highlight default link stanStatement Statement
highlight default link stanString String
highlight default link stanTodo Todo
highlight default link stanType Type

let b:current_syntax = 'stan'
