# Lets an agent read a Zendesk ticket, comment on it and set its status. A comment that the customer
# will see waits for approval.
# In Zendesk's Admin Center, add a confidential OAuth client whose redirect URL is Writ's public URL
# followed by /oauth/callback. Save this as writ/zendesk.yaml, and then run:
#   writ apply --var zendesk_client=IDENTIFIER
#   writ integrations put zendesk --client-secret
#   writ connections link zendesk --host SUBDOMAIN.zendesk.com
# Open the link as the Zendesk user that agents should act as. Writ refreshes the token from then on.

variables:
  zendesk_client: writ

integrations:
  - id: zendesk
    oauth:
      clientId: ${zendesk_client}
      scopes: [read, "tickets:write"]

x-request: &request
  urlTemplate: &ticket "https://{{connection.host}}/api/v2/tickets/{{input.ticket}}"
  headers:
    Authorization: "Bearer {{connection:zendesk}}"

x-ticket-id: &ticket-id { type: integer, minimum: 1, description: The ticket's id. }

actions:
  - name: zendesk_get_ticket
    description: Reads a ticket's subject, first message and status.
    <<: *request
    method: GET
    inputSchema:
      type: object
      properties: { ticket: *ticket-id }
      required: [ticket]
      additionalProperties: false
    select: [ticket.id, ticket.subject, ticket.description, ticket.status, ticket.tags]

  - name: zendesk_comment
    description: Adds a comment to a ticket. A public one is emailed to the customer.
    <<: *request
    method: PUT
    bodyTemplate:
      ticket:
        comment: { body: "{{input.text}}", public: "{{input.public}}" }
    inputSchema:
      type: object
      properties:
        ticket: *ticket-id
        text: { type: string, minLength: 1, maxLength: 10000, description: The comment. }
        public: { type: boolean, default: false, description: Whether the customer sees it. }
      required: [ticket, text]
      additionalProperties: false
    select: [ticket.id, ticket.status, audit.id]
    impact: { dimension: comments, amount: "1", bound: exact }
    # Zendesk keeps an audit record of each update, so the read-back looks for the comment there.
    verify:
      url: "https://{{connection.host}}/api/v2/tickets/{{input.ticket}}/audits/{{response.audit.id}}"
      status: 200
      match:
        - { path: audit.events.*.type, equals: Comment }

  - name: zendesk_set_status
    description: Sets a ticket's status. It cannot close one.
    <<: *request
    method: PUT
    bodyTemplate:
      ticket: { status: "{{input.status}}" }
    inputSchema:
      type: object
      properties:
        ticket: *ticket-id
        status: { enum: [open, pending, solved], description: The new status. }
      required: [ticket, status]
      additionalProperties: false
    select: [ticket.id, ticket.status]
    impact: { dimension: resource_mutations, amount: "1", bound: exact }
    verify:
      url: *ticket
      status: 200
      match:
        - { path: ticket.status, equals: "{{input.status}}" }

policies:
  - name: Replies to customers wait for a person
    matchKind: action
    matchActionName: zendesk_comment
    conditions: { public: true }

limits:
  - name: Zendesk comments a day
    dimension: comments
    period: day
    amount: 200
    actionName: zendesk_comment
