//! The real binaries, as users call them. One module for each topic, so that they link once.

mod answers;
mod check;
mod csv_files;
mod editors;
mod fmt;
mod folder;
mod log_density;
mod lsp;
mod lsp_client;
mod lsp_completion;
mod lsp_data;
mod lsp_faults;
mod lsp_fit;
mod lsp_hover;
mod lsp_names;
mod lsp_structure;
mod lsp_text;
mod lsp_trouble;
mod pre_commit;
mod report;
mod run;
mod run_errors;
mod tables;
mod tutorial;
mod usage;
mod worker;
