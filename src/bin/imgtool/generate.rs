//! `imgtool generate`

use crate::Cli;
use crate::ui::{Exit, Outcome, Ui};
use clap::{CommandFactory, ValueEnum, ValueHint};
use clap_complete::Shell;
use imgtool::internal::base::error::{Context, ErrorKind};
use imgtool::internal::report::listing::SCHEMA;
use std::io::Write;
use std::path::PathBuf;

/// Print shell completions or man pages
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  imgtool generate bash > ~/.local/share/bash-completion/completions/imgtool
  imgtool generate man list | man -l -
  imgtool generate man -o ~/.local/share/man/man1

Exit status:
  0  Done
  2  Bad usage, or a failed write")]
pub struct Opts {
    /// Completions for a shell, or man pages
    what: What,
    /// With `man`, the command whose page to print
    command: Option<String>,
    /// Write files to this folder instead; for `man`, every page
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum What {
    Bash,
    Zsh,
    Fish,
    Man,
}

pub fn run(opts: Opts, ui: &mut Ui) -> Outcome<Exit> {
    let files = match opts.what {
        What::Bash => vec![completions(Shell::Bash, "imgtool.bash")],
        What::Zsh => vec![completions(Shell::Zsh, "_imgtool")],
        What::Fish => vec![completions(Shell::Fish, "imgtool.fish")],
        What::Man => man_pages()?,
    };
    let page = opts.command.as_ref().map(|command| format!("imgtool-{command}.1"));
    let files: Vec<_> = files.iter().filter(|(name, _)| page.as_ref().is_none_or(|page| page == name)).collect();
    match (&opts.output, files.first()) {
        (_, None) => return Ok(ui.fail(format_args!("there is no page for `{}`", opts.command.unwrap_or_default()))),
        (None, Some((_, text))) if ui.json => {
            ui.print_json(&serde_json::json!({"schema": SCHEMA, "text": String::from_utf8_lossy(text)}))?
        }
        (None, Some((_, text))) => ui.out.write_all(text)?,
        (Some(folder), _) => {
            let write = |(name, text): &&(String, Vec<u8>)| std::fs::write(folder.join(name), text);
            let written = std::fs::create_dir_all(folder).and_then(|()| files.iter().try_for_each(write));
            written.context(ErrorKind::Usage, format_args!("cannot write to {}", folder.display()))?;
            if ui.json {
                let names: Vec<_> = files.iter().map(|(name, _)| name).collect();
                ui.print_json(&serde_json::json!({"schema": SCHEMA, "files": names}))?;
            }
        }
    }
    Ok(Exit::Yes)
}

fn completions(shell: Shell, name: &str) -> (String, Vec<u8>) {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "imgtool", &mut script);
    (name.to_owned(), script)
}

fn man_pages() -> Outcome<Vec<(String, Vec<u8>)>> {
    let mut top = Cli::command().disable_help_subcommand(true);
    top.build();
    let commands = [&top].into_iter().chain(top.get_subcommands().filter(|command| !command.is_hide_set()));
    let page = |command: &clap::Command| {
        let man = clap_mangen::Man::new(command.clone().after_help(None::<&str>))
            .source(concat!("imgtool ", env!("CARGO_PKG_VERSION")));
        let mut text = Vec::new();
        man.render(&mut text)?;
        // The examples and exit codes become sections of their own, with their layout kept.
        for section in command.get_after_help().map(ToString::to_string).unwrap_or_default().split("\n\n") {
            let (title, body) = section.split_once(":\n").unwrap_or(("Notes", section));
            let body = body.replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq");
            writeln!(text, ".SH \"{}\"\n.nf\n{body}\n.fi", title.to_uppercase())?;
        }
        Ok((man.get_filename(), text))
    };
    commands.map(page).collect()
}
