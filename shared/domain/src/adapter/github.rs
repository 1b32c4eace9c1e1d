//! `github.file_update`: commits new text for one file on one branch.

use data_encoding::BASE64;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Adapter, Fact, Kind, Operation, Preflight, Replies, SKEW, Stop, Write, configure, typed,
};
use crate::backend::encoded;
use crate::fault::Faults;
use crate::fields::{Fields, Read};
use crate::finding::{Finding, Miss};
use crate::id::InvocationId;
use crate::impact::{Impact, ImpactDeclaration};
use crate::json;
use crate::method::Method;
use crate::rule::{self, refuse};

pub(super) const KIND: Kind = Kind {
    name: "github.file_update",
    origin: "https://api.github.com",
    method: Method::Put,
    headers: &[("accept", "application/vnd.github+json"), ("x-github-api-version", "2022-11-28")],
    idempotent: false,
    reference: "/commit/sha",
    side_effect: "Makes one commit, which creates or replaces one file.",
    configure: configure::<Config>,
};

/// The folder of workflows, where a commit runs code with the repository's secrets.
const WORKFLOWS: &str = ".github/workflows/";

#[derive(Clone)]
struct Config {
    owner: String,
    repo: String,
    branch: String,
    /// Empty, or a folder with its closing slash.
    folder: String,
    allow_default_branch: bool,
}

impl Read for Config {
    fn read(fields: &mut Fields) -> Option<Self> {
        let name = |value| rule::word(1..=100, "_-.")(value).and_then(plain_path);
        let (owner, repo) = (fields.required("owner", name), fields.required("repo", name));
        let branch = fields.required("branch", |value| {
            let branch = plain_path(rule::label(1..=255)(value)?)?;
            // These are other names for a branch, and would pass the check for the default one.
            if branch == "HEAD" || branch.starts_with("refs/") || branch.starts_with("heads/") {
                return Err(refuse("must be the branch's plain name, such as docs-bot"));
            }
            Ok(branch)
        });
        let folder = fields.optional("pathPrefix", |value| {
            let prefix = rule::label(1..=255)(value)?;
            plain_path(prefix.strip_suffix('/').unwrap_or(&prefix).to_owned())
        });
        let allow_default_branch =
            fields.optional("allowDefaultBranch", rule::boolean).unwrap_or(false);
        let folder = folder.map(|folder| folder + "/").unwrap_or_default();
        Some(Self { owner: owner?, repo: repo?, branch: branch?, folder, allow_default_branch })
    }
}

/// Refuses a path that could lead somewhere other than where it seems to.
fn plain_path(path: String) -> Result<String, Faults> {
    let is_odd =
        |segment: &str| matches!(segment, "" | "." | "..") || segment.eq_ignore_ascii_case(".git");
    if path.split('/').any(is_odd) || path.contains(|c: char| c == '\\' || c.is_control()) {
        return Err(refuse(
            "must have no empty, `.`, `..` or `.git` segment, backslash or control character",
        ));
    }
    Ok(path)
}

impl Adapter for Config {
    fn sketch(&self) -> Write {
        let body = json!({
        "message": "{{input.message}}, with a trailer that names the call",
        "content": "{{input.content}}, as base64",
        "branch": self.branch,
        "sha": "the file's blob, as Writ read it",
        });
        let path = format!("/repos/{}/{}/contents/{{{{input.path}}}}", self.owner, self.repo);
        Write { path, content_type: mime::APPLICATION_JSON, body: body.to_string() }
    }

    fn input_schema(&self) -> Value {
        let under = match self.folder.as_str() {
            "" => String::new(),
            folder => format!(". It must start with {folder}"),
        };
        json!({
            "type": "object",
            "properties": {
                "path": {
                    "type": "string", "minLength": 1, "maxLength": 1024,
                    "description": format!("The file's path from the repository's root{under}"),
                },
                "content": {"type": "string", "description": "The file's whole new text"},
                "message": {
                    "type": "string", "minLength": 1, "maxLength": 4096,
                    "description": "The commit message",
                },
            },
            "required": ["path", "content", "message"],
            "additionalProperties": false,
        })
    }

    fn outline(&self) -> ImpactDeclaration {
        ImpactDeclaration::one_mutation()
    }

    fn impact(&self, _: &Value) -> Vec<Impact> {
        vec![self.outline().measured(Some(1))]
    }

    fn operation(&self, input: &Value, id: InvocationId) -> Result<Box<dyn Operation>, Faults> {
        let input: Input = typed(input)?;
        let fault = match plain_path(input.path.clone()) {
            Err(fault) => fault,
            Ok(path) if !path.starts_with(&self.folder) => {
                refuse(format!("must be under {}", self.folder))
            }
            Ok(path) if path.to_ascii_lowercase().starts_with(WORKFLOWS) => {
                refuse(format!("must not be under {WORKFLOWS}, where a file runs as code"))
            }
            Ok(_) => return Ok(Box::new(FileUpdate { config: self.clone(), input, id })),
        };
        Err(fault.under("path"))
    }
}

#[derive(Deserialize)]
struct Input {
    path: String,
    content: String,
    message: String,
}

struct FileUpdate {
    config: Config,
    input: Input,
    id: InvocationId,
}

#[derive(Serialize)]
struct Body<'a> {
    message: String,
    content: String,
    branch: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    sha: Option<&'a str>,
}

#[derive(Deserialize)]
struct Repository {
    default_branch: String,
}

#[derive(Deserialize)]
struct Contents {
    sha: String,
    content: String,
}

#[derive(Deserialize)]
struct IndexEntry {
    sha: String,
    commit: Commit,
}

#[derive(Deserialize)]
struct Commit {
    message: String,
}

struct File {
    blob: String,
    text: String,
}

impl FileUpdate {
    fn repository(&self) -> String {
        format!("/repos/{}/{}", self.config.owner, self.config.repo)
    }

    fn contents(&self) -> String {
        let segments = self.input.path.split('/').map(|segment| format!("/{}", encoded(segment)));
        format!("{}/contents{}", self.repository(), segments.collect::<String>())
    }

    /// The commit message's last line, which names the call. No input can come after it.
    fn trailer(&self) -> String {
        format!("Writ-Invocation: {}", self.id)
    }

    /// The file at a branch or commit.
    fn file(&self, at: &str, github: &Replies) -> Result<Option<File>, Stop> {
        let unfit = |message| Stop::invalid_input("input.path", message);
        let path = format!("{}?ref={}", self.contents(), encoded(at));
        let answer = github.answer(&path)?;
        if answer.reply.unreadable {
            return github.look_up::<Contents>(&path).map(|_| None);
        }
        if answer.reply.truncated || answer.body["encoding"] == "none" {
            return Err(unfit("is a file too large to compare; the maximum is 700 KiB"));
        }
        // Only its message tells a branch that is missing from a file that is new.
        let said = answer.body["message"].as_str().unwrap_or_default();
        if at == self.config.branch && said.starts_with("No commit found for the ref") {
            return Err(Stop::invalid_input(
                "",
                format!("this action writes to {at}, a branch that does not exist"),
            ));
        }
        // For a link GitHub answers with the file that it leads to.
        let is_elsewhere =
            answer.body["path"].as_str().is_some_and(|found| found != self.input.path);
        if answer.reply.is_success() && (answer.body["type"] != "file" || is_elsewhere) {
            return Err(unfit("is a folder, link or submodule, not a file"));
        }
        let Some(Contents { sha, content }) = github.look_up(&path)? else { return Ok(None) };
        let bytes = BASE64.decode(content.replace('\n', "").as_bytes()).ok();
        let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
        Ok(Some(File {
            blob: format!("{sha:.64}"),
            text: text.ok_or_else(|| unfit("is not a UTF-8 text file"))?,
        }))
    }

    /// The branch's commit with this call's trailer. A filter by path would miss a commit that changed nothing.
    fn search(&self, github: &Replies) -> Result<Option<String>, Stop> {
        let (since, trailer) = (self.id.0.time() - SKEW, self.trailer());
        let branch = encoded(&self.config.branch);
        let list =
            format!("{}/commits?sha={branch}&since={since:.0}&per_page=100", self.repository());
        let is_tagged =
            |listed: &IndexEntry| listed.commit.message.trim_end().lines().last() == Some(&trailer);
        for page in 1.. {
            let path = format!("{list}&page={page}");
            if let Some(listed) = github.get::<Vec<IndexEntry>>(&path)?.into_iter().find(is_tagged)
            {
                return Ok(Some(listed.sha));
            }
            if !github.answer(&path)?.reply.links_to_next_page() {
                break;
            }
        }
        Ok(None)
    }
}

impl Operation for FileUpdate {
    fn preflight(&self, github: &Replies) -> Result<Preflight, Stop> {
        let Config { owner, repo, branch, allow_default_branch, .. } = &self.config;
        // GitHub answers 404 for a repository that the token cannot see, as for a file that is new.
        let Repository { default_branch } =
            github.look_up(&self.repository())?.ok_or_else(|| {
                Stop::credential(format!("the token cannot see the repository {owner}/{repo}"))
            })?;
        if default_branch == *branch && !allow_default_branch {
            let message = format!(
                "this action writes to {branch}, the default branch; an operator must set allowDefaultBranch or choose another"
            );
            return Err(Stop::invalid_input("", message));
        }
        let file = self.file(branch, github)?;
        let facts = vec![
            Fact::text("Repository", &format!("{owner}/{repo}")),
            Fact::text("Branch", branch),
            Fact::text(if file.is_some() { "File" } else { "New file" }, &self.input.path),
            Fact::diff("Change", file.as_ref().map_or("", |file| &file.text), &self.input.content),
        ];
        Ok(Preflight { facts, basis: file.map(|file| file.blob) })
    }

    /// GitHub itself refuses the write unless `basis` is still the file's blob.
    fn write(&self, basis: Option<&str>) -> Write {
        let body = Body {
            message: format!("{}\n\n{}", self.input.message.trim_end(), self.trailer()),
            content: BASE64.encode(self.input.content.as_bytes()),
            branch: &self.config.branch,
            sha: basis,
        };
        Write {
            path: self.contents(),
            content_type: mime::APPLICATION_JSON,
            body: json::to_text(&body),
        }
    }

    fn find(&self, reference: Option<&str>, github: &Replies) -> Result<Finding, Stop> {
        let commit = match reference {
            Some(commit) => Some(commit.to_owned()),
            None => self.search(github)?,
        };
        let Some(commit) = commit else {
            return Ok(Finding::Mismatch(Miss::new("The branch has no commit for this call.")));
        };
        Ok(match self.file(&commit, github)? {
            Some(file) if file.text == self.input.content => Finding::Matched,
            _ => Finding::Mismatch(Miss::new(format!(
                "At the commit {commit:.64} the file lacks this call's text."
            ))),
        })
    }
}
