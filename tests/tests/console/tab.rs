//! A browser without script: it keeps cookies, and follows no redirect.

use std::collections::BTreeMap;

use reqwest::RequestBuilder;
use writ_tests::*;

#[derive(Clone)]
pub struct Tab {
    pub client: Client,
    pub cookies: BTreeMap<String, String>,
}

impl Tab {
    pub fn new(url: &str) -> Self {
        Self { client: Client::new(url, ""), cookies: BTreeMap::new() }
    }

    pub fn cookies_size(&self) -> usize {
        self.cookies.values().map(String::len).sum()
    }

    pub async fn of(person: &Client) -> Self {
        let mut tab = Self::new(&person.url);
        tab.sign_in(&person.key, "/console").await.leads_to("/console");
        tab
    }

    pub async fn sign_in(&mut self, key: &str, next: &str) -> Reply {
        self.submit("/console/sign-in", &[("key", key), ("next", next)]).await
    }

    pub async fn open(&mut self, path: &str) -> Reply {
        self.send(self.client.request(Method::GET, &format!("/{path}"))).await
    }

    /// Opens the page until it shows `words`, since an index may lag.
    pub async fn until(&mut self, path: &str, words: &str) -> Reply {
        eventually(async || match self.open(path).await {
            page if page.words().contains(words) => Ok(page),
            page => Err(format!("no {words:?} in {}", page.words())),
        })
        .await
    }

    /// Posts a form with the token that its page was served with.
    pub async fn submit(&mut self, path: &str, fields: &[(&str, &str)]) -> Reply {
        let token = self.token(path).await;
        self.post(path, &[fields, &[("csrf", &token)]].concat()).await
    }

    pub async fn token(&mut self, path: &str) -> String {
        between(&self.open(path).await.text, r#"name="csrf" value=""#, "\"").to_owned()
    }

    pub async fn post(&mut self, path: &str, fields: &[(&str, &str)]) -> Reply {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let request = self.client.request(Method::POST, &format!("/{path}"));
        self.send(request.header("Content-Type", "application/x-www-form-urlencoded").body(body))
            .await
    }

    async fn send(&mut self, request: RequestBuilder) -> Reply {
        let pairs: Vec<_> =
            self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let reply = Reply::to(request.header("Cookie", pairs.join("; "))).await;
        for set in reply.headers.get_all("set-cookie") {
            let (name, rest) = set.to_str().unwrap().split_once('=').unwrap();
            self.cookies.insert(name.into(), between(rest, "", ";").into());
        }
        reply
    }
}

#[track_caller]
pub fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let found = text.split_once(start).and_then(|(_, rest)| rest.split_once(end));
    found.unwrap_or_else(|| panic!("no {start}…{end} in {text}")).0
}

/// What a test asks of a page.
pub trait Page {
    /// Its text without its tags.
    fn words(&self) -> String;
    fn shows(&self, status: u16, phrases: &[&str]) -> &Self;
    fn leads_to(&self, location: &str);
}

impl Page for Reply {
    fn words(&self) -> String {
        self.text.split('<').filter_map(|piece| Some(piece.split_once('>')?.1)).collect()
    }

    #[track_caller]
    fn shows(&self, status: u16, phrases: &[&str]) -> &Self {
        let words = self.words();
        assert_eq!(self.status, status, "{words:.3000}");
        for phrase in phrases {
            assert!(words.contains(phrase), "no {phrase:?} in {words:.3000}");
        }
        self
    }

    #[track_caller]
    fn leads_to(&self, location: &str) {
        assert_eq!((self.status, self.header("location")), (303, Some(location)), "{self}");
    }
}
