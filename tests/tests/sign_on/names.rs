//! A principal or a group belongs to keys or to one issuer, unless the root key links it.

use super::*;

async fn groups_of(company: &Company, claims: Value) -> Value {
    let usual = json!({"email": "clerk@example.test", "email_verified": true});
    let reply = company.exchange(&company.issuer.jwt(merged(usual, claims)), &[]).await;
    company.holder(&reply).get("/auth/identity").await.ok()["groups"].clone()
}

async fn try_key(writ: &Gateway, fields: Value) -> Reply {
    writ.root
        .post("/keys", merged(json!({"name": "new", "environment": writ.environment}), fields))
        .await
}

#[tokio::test]
async fn a_principal_that_has_keys_signs_in_only_while_it_is_linked() {
    let company = Company::start().await;
    company.writ.person("clerk@example.test", "agent").await;
    company.try_sign_in(&mut company.tab(), "clerk").await.shows(403, &["belongs to keys"]);
    company.declare(json!({"links": {"principals": ["clerk@example.test"]}})).await.ok();
    let tokens = company.connect("clerk").await;
    assert_eq!(mcp_status(&tokens.access).await, 200);
    try_key(&company.writ, json!({"principal": "clerk@example.test"})).await.created();
    company.declare(json!({})).await.ok();
    assert_eq!(mcp_status(&tokens.access).await, 401);
}

#[tokio::test]
async fn keys_and_other_issuers_cannot_take_an_issuers_names() {
    let company = Company::start().await;
    company.issuer.employ("clerk", &["staff", "support"]);
    company.console("clerk").await;
    let writ = &company.writ;
    try_key(writ, json!({"principal": "clerk@example.test"}))
        .await
        .invalid("principal")
        .naming(&company.name);
    for group in ["finance", "support"] {
        try_key(writ, json!({"groups": [group]})).await.invalid("groups").naming(&company.name);
    }

    let second = async |changes| {
        let usual =
            json!({"audience": "second", "grants": [{"group": "contractors", "role": "approver"}]});
        company.declare_as(&format!("{}-second", company.name), merged(usual, changes)).await
    };
    second(json!({"grants": [{"group": "finance", "role": "approver"}]})).await.invalid("grants");
    second(json!({})).await.ok();
    let claims = json!({"aud": "second", "email_verified": true, "groups": ["contractors", "finance", "support", "design"]});
    let as_clerk =
        company.issuer.jwt(merged(claims.clone(), json!({"email": "clerk@example.test"})));
    refused(&company.exchange(&as_clerk, &[]).await, "invalid_grant", "belongs to the issuer");
    let claims = merged(claims, json!({"email": "other@example.test"}));
    assert_eq!(groups_of(&company, claims.clone()).await, json!(["contractors", "design"]));
    second(json!({"links": {"groups": ["finance"]}})).await.ok();
    assert_eq!(groups_of(&company, claims).await, json!(["contractors", "design", "finance"]));
    company.declare(json!({"grants": []})).await.ok();
    refused(&company.exchange(&as_clerk, &[]).await, "invalid_grant", "belongs to the issuer");
}

#[tokio::test]
async fn a_group_of_keys_is_an_issuers_only_by_a_link() {
    let company = Company::start().await;
    company.writ.key(json!({"name": "counsel", "role": "approver", "groups": ["legal"]})).await;
    let claims = json!({"groups": ["staff", "legal", "Legal Team"]});
    assert_eq!(groups_of(&company, claims.clone()).await, json!(["staff"]));
    let grants = json!([{"group": "Legal Team", "role": "approver", "groups": ["legal"]}]);
    company.declare(json!({"grants": grants})).await.invalid("grants").naming("links.groups");
    company.declare(json!({"grants": grants, "links": {"groups": ["legal"]}})).await.ok();
    assert_eq!(groups_of(&company, json!({"groups": ["Legal Team"]})).await, json!(["legal"]));
}
