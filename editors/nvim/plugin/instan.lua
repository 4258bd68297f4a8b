if vim.g.loaded_instan then
  return
end
vim.g.loaded_instan = true

if vim.fn.has('nvim-0.11') == 0 then
  vim.notify('instan needs Neovim 0.11 or later', vim.log.levels.WARN)
  return
end

-- An autocommand, not `on_attach`, so that a user's own `on_attach` does not replace it.
vim.api.nvim_create_autocmd({ 'LspAttach', 'LspDetach' }, {
  group = vim.api.nvim_create_augroup('instan', {}),
  ---@param event vim.api.keyset.create_autocmd.callback_args
  callback = function(event)
    local client = vim.lsp.get_client_by_id(event.data.client_id)
    if not client or client.name ~= 'instan' then
      return
    end
    if event.event == 'LspAttach' then
      require('instan').attach(client, event.buf)
    else
      require('instan').detach(event.buf)
    end
  end,
})

vim.lsp.enable('instan')
