vim.filetype.add({ extension = { stan = 'stan', stanfunctions = 'stan' } })
