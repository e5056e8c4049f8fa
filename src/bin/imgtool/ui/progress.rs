//! A progress bar, for work that turns out to be slow.

use super::Ui;
use imgtool_base::sys::process;
use imgtool_images::input::scan::Progress;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::io::{self, IsTerminal};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A command that ends sooner than this shows no bar.
const DELAY: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);
const TEMPLATE: &str = "{spinner} {msg} {wide_bar} {percent:>3}% {elapsed}";
/// For work that does not say how much of it there is.
const TEMPLATE_WITHOUT_TOTAL: &str = "{spinner} {msg} {elapsed}";

/// When the first step began. All steps share one delay, or a row of short ones would leave the user without a bar.
static START: LazyLock<Instant> = LazyLock::new(Instant::now);
/// The bar that is on the terminal, if any.
static SHOWN: Mutex<Option<ProgressBar>> = Mutex::new(None);

fn shown() -> MutexGuard<'static, Option<ProgressBar>> {
    SHOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes any bar off the terminal while `print` writes there.
pub(super) fn without_bar(print: impl FnOnce()) {
    match &*shown() {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

/// Does `work`, with a bar on standard error if that is a terminal.
pub(crate) fn with_progress<T>(doing: &'static str, work: impl FnOnce(&dyn Progress) -> T) -> T {
    if !io::stderr().is_terminal() {
        return work(&());
    }
    let bar = Bar::hidden(doing);
    let (working, ended) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(|| bar.show_until(ended));
        // Nothing is ever sent. The sender is dropped when the work returns or panics.
        let _working = working;
        work(&bar)
    })
}

impl Ui {
    /// Like [`with_progress`], for work that prints. On a terminal its output shows the progress. In a pipe it may go
    /// to a pager, which a bar would draw over. So there is a bar only if the output goes to a file.
    pub(crate) fn with_progress_if_redirected<T>(
        &mut self,
        doing: &'static str,
        work: impl FnOnce(&mut Ui, &dyn Progress) -> T,
    ) -> T {
        if !self.is_terminal() && !process::is_stdout_a_pipe() {
            with_progress(doing, |progress| work(self, progress))
        } else {
            work(self, &())
        }
    }
}

/// Counts from the start, whether it is shown or not.
struct Bar {
    /// Counts in hundredths of a unit.
    bar: ProgressBar,
    units_done: AtomicU64,
}

impl Bar {
    fn hidden(doing: &'static str) -> Bar {
        let bar = ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden());
        Bar { bar: bar.with_message(doing), units_done: AtomicU64::new(0) }
    }

    /// Shows the bar from [`DELAY`] on, until the channel closes.
    fn show_until(&self, ended: Receiver<()>) {
        // The bar of a very short step would only flicker.
        let delay = DELAY.saturating_sub(START.elapsed()).max(TICK);
        if ended.recv_timeout(delay) != Err(RecvTimeoutError::Timeout) {
            return;
        }
        let template = if self.bar.length() == Some(0) { TEMPLATE_WITHOUT_TOTAL } else { TEMPLATE };
        self.bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
        *shown() = Some(self.bar.clone());
        self.bar.set_draw_target(ProgressDrawTarget::stderr());
        self.bar.enable_steady_tick(TICK);
        let _ = ended.recv();
        self.bar.finish_and_clear();
        *shown() = None;
    }
}

impl Progress for Bar {
    fn expect(&self, units: u64) {
        self.bar.inc_length(units.saturating_mul(100));
    }

    fn advance(&self, units: u64) {
        self.units_done.fetch_add(units, Relaxed);
        self.set_percent(0);
    }

    fn set_percent(&self, percent: u8) {
        self.bar.set_position(self.units_done.load(Relaxed).saturating_mul(100).saturating_add(percent.into()));
    }
}
