//! A reader who follows a page of the manual, in an empty folder.
//!
//! | Fenced block | What the reader does |
//! | --- | --- |
//! | `sh` | Runs each line, which must succeed unless it ends in `# fails`. `inv_…` and the like stand for the last such word printed |
//! | `text` | Finds each of its lines in what the last `sh` block printed. `…` stands for any text |
//! | Any other | Saves it under the name in its first line, which is a comment |
//!
//! An indented block is only read, which suits a command that needs the network or another machine.

use std::process::Stdio;

use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

pub struct Reader {
    home: TempDir,
    /// The gateway's address, and its root key if the page does not start the gateway itself.
    url: String,
    root_key: String,
    /// The gateway that the page started, which stops when the reader is dropped.
    _server: Option<Running>,
    commands: usize,
    /// All that the commands have printed.
    pub printed: String,
}

struct Running {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Reader {
    /// A reader of a page that expects a running gateway.
    pub fn at(root: &writ_tests::Client) -> Self {
        Self { url: root.url.clone(), root_key: root.key.clone(), ..Self::alone() }
    }

    /// A reader who has only the `writ` command, and whose page begins with `writ serve`.
    pub fn alone() -> Self {
        let home = TempDir::new().unwrap();
        let bin = home.path().join(".bin");
        std::fs::create_dir(&bin).unwrap();
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_writ-under-test"), bin.join("writ"))
            .unwrap();
        let (url, root_key, printed) = Default::default();
        Self { home, url, root_key, _server: None, commands: 0, printed }
    }

    /// Follows a page, with each text of `swaps` replaced.
    pub async fn follow(&mut self, page: &str, swaps: &[(&str, &str)]) {
        self.follow_with_browser(page, swaps, async |_| {}).await;
    }

    /// The same, and shows `browser` each line as it is printed, so that it can open links.
    pub async fn follow_with_browser(
        &mut self,
        page: &str,
        swaps: &[(&str, &str)],
        mut browser: impl AsyncFnMut(&str),
    ) {
        let page = swaps.iter().fold(page.to_owned(), |page, (from, to)| {
            assert!(page.contains(from), "the page no longer says {from:?}");
            page.replace(from, to)
        });
        let mut block_start = 0;
        for block in page.split("```").skip(1).step_by(2) {
            assert!(!block.contains("https://"), "a real host is left in:\n{block}");
            match block.split_once('\n').unwrap() {
                ("sh", lines) => {
                    block_start = self.printed.len();
                    for line in lines.lines() {
                        self.enter(line, &mut browser).await;
                    }
                }
                ("text", quoted) => assert_quoted(&self.printed[block_start..], quoted),
                (_, file) => self.save(file),
            }
        }
    }

    #[track_caller]
    pub fn saw(&self, phrases: &[&str]) {
        for phrase in phrases {
            assert!(self.printed.contains(phrase), "no {phrase:?} in:\n{}", self.printed);
        }
    }

    /// The last id or key that was printed with this prefix.
    pub fn last(&self, prefix: &str) -> &str {
        let mut words = self.printed.rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        words.find(|word| word.starts_with(prefix) && word.len() >= 30).unwrap_or_default()
    }

    fn save(&self, file: &str) {
        let name = file.lines().next().unwrap();
        let name = name.strip_prefix("# ").or(name.strip_prefix("// "));
        let path = self.home.path().join(name.unwrap_or_else(|| panic!("no name in:\n{file}")));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, file).unwrap();
    }

    async fn enter(&mut self, line: &str, browser: &mut impl AsyncFnMut(&str)) {
        if line.split_whitespace().take(2).eq(["writ", "serve"]) {
            return self.serve(line).await;
        }
        let line =
            ["inv_", "apr_", "chg_", "writ_"].iter().fold(line.to_owned(), |line, prefix| {
                line.replace(&format!("{prefix}…"), self.last(prefix))
            });
        self.commands += 1;
        // Whatever a command asks for, it is told `typed-` and the command's number.
        let mut command = self.start(&format!(
            "set -a; [ -f .state ] && . ./.state; echo typed-{} >.typed; exec <.typed 2>&1
             {line}
             status=$?; export -p >.state; exit $status",
            self.commands
        ));
        while let Some(printed) = command.output.next_line().await.unwrap() {
            browser(&printed).await;
            self.printed += &format!("{printed}\n");
        }
        let status = command.child.wait().await.unwrap().code();
        assert_eq!(status, Some(line.ends_with("# fails").into()), "{line}\n{}", self.printed);
    }

    /// Leaves the gateway running on a free port, as if in another terminal.
    async fn serve(&mut self, line: &str) {
        let mut server = self.start(&format!("exec {line}"));
        let greeting = server.output.next_line().await.unwrap().expect("the gateway to start");
        self.url = greeting.rsplit(' ').next().unwrap().to_owned();
        self._server = Some(server);
    }

    fn start(&self, script: &str) -> Running {
        let home = self.home.path();
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", script]).current_dir(home).env_clear().env("HOME", home);
        let path = format!("{}/.bin:{}", home.display(), std::env::var("PATH").unwrap());
        shell.envs([("PATH", &path), ("WRIT_URL", &self.url), ("ROOT_KEY", &self.root_key)]);
        shell.envs([("WRIT_LISTEN", "127.0.0.1:0"), ("BROWSER", "/bin/true")]);
        shell.envs([("FASTMCP_CHECK_FOR_UPDATES", "off"), ("FASTMCP_TELEMETRY_MODE", "off")]);
        shell.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut child = shell.spawn().unwrap();
        Running { output: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }
}

/// Checks that each quoted line was printed, in this order. The width of a gap does not matter.
#[track_caller]
fn assert_quoted(printed: &str, quoted: &str) {
    let evenly_spaced = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let all = evenly_spaced(printed);
    let mut rest = all.as_str();
    for piece in quoted.split(['\n', '…']).map(evenly_spaced) {
        let found = rest.split_once(&piece);
        rest = found.unwrap_or_else(|| panic!("the page quotes {piece:?}, but got:\n{printed}")).1;
    }
}
