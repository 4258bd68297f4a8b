vim.bo.commentstring = '// %s'
vim.bo.comments = 's1:/*,mb:*,ex:*/,://'
vim.bo.expandtab = true
vim.bo.shiftwidth = 2
vim.bo.softtabstop = -1
vim.bo.cindent = true
-- Wrapped arguments line up after the bracket, and `1:N` is not a label.
vim.bo.cinoptions = '(0,W2s,+2s,L0'
vim.b.undo_ftplugin = 'setlocal commentstring< comments< expandtab< shiftwidth< softtabstop<'
  .. ' cindent< cinoptions<'
