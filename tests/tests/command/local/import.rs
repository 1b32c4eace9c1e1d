//! From an OpenAPI document to governed calls.

use super::*;

const SHOP: &str = r#"
openapi: 3.1.0
info: { title: Shop, version: 1.10 }
paths:
  /orders/{id}:
    parameters: [{ name: id, in: path, required: true, schema: { type: string } }]
    get:
      operationId: getOrder
      responses:
        200:
          description: The order
          content: &order
            application/json:
              schema: { type: object, properties: { note: { type: string, description: "${x}" } } }
    put:
      operationId: putOrder
      summary: "Costs ${price} \e[2J"
      requestBody: { required: true, content: *order }
      responses: { 200: { description: Saved } }
  /files:
    post:
      requestBody: { required: true, content: { application/octet-stream: {} } }
      responses: { 200: { description: Saved } }
"#;

#[tokio::test]
async fn imported_files_apply_and_send_the_right_request() {
    let (writ, shell) = (Gateway::local().await, Shell::new());
    writ.secret("SHOP_KEY", "shop-secret").await;
    shell.write("shop.yaml", SHOP);
    let import = format!("import shop.yaml --base-url {} --secret SHOP_KEY", writ.provider.origin);
    shell.offline(&import).await.says("skipped POST /files").says("Wrote 2 actions to writ/shop");

    let file = shell.read("writ/shop/putOrder.yaml");
    let (action, proposal) = file.split_once("uncomment it:\n").unwrap();
    shell.write("writ/shop/putOrder.yaml", format!("{action}\n{}", proposal.replace("# ", "")));
    shell.run(&writ.operator, "apply").await.says("Applied 2 changes");
    writ.provider.always(Answer::json(200, json!({"note": "5"})));
    shell.run(&writ.agent, "invoke putOrder id=a/b note=5").await.says("confirmed");
    let sent = &writ.provider.writes()[0];
    assert_eq!((sent.target.as_str(), sent.json()), ("/orders/a%2Fb", json!({"note": "5"})));
    assert_eq!(sent.header("authorization"), Some("Bearer shop-secret"));

    let again = shell.offline(&import).await;
    again.says("Wrote 0 actions").says("differ from the document: putOrder.");
    shell.run(&writ.operator, "plan").await.says("No changes");
}

#[tokio::test]
async fn a_fault_is_named_as_the_user_typed_it() {
    let shell = Shell::new();
    shell.write("shop.yaml", SHOP);
    shell.offline("import shop.yaml").await.fails("--base-url: is required");
    shell.write("twice.yaml", format!("{SHOP}info: {{}}\n"));
    shell.offline("import twice.yaml").await.fails("twice.yaml: ").fails("line 24");
    std::fs::File::create(shell.0.path().join("huge.yaml"))
        .unwrap()
        .set_len((64 << 20) + 1)
        .unwrap();
    shell.offline("import huge.yaml").await.fails("64 MiB");
    assert!(!shell.0.path().join("writ").exists());
}
