# Lets an agent post messages to the Slack channels that you list, up to an hourly limit.
# Save this as writ/slack.yaml, and then run:
#   writ secrets put SLACK_BOT_TOKEN --host slack.com
#   writ apply --var 'slack_channels=["C0123456789"]'
# The bot needs the scope chat:write, and channels:history for the read-back.

variables:
  slack_url: https://slack.com
  slack_channels: [C0000000000]

actions:
  - name: slack_post_message
    description: Posts plain text to a channel. It cannot mention people or disguise a link.
    urlTemplate: ${slack_url}/api/chat.postMessage
    headers:
      Authorization: "Bearer {{secret:SLACK_BOT_TOKEN}}"
      Content-Type: application/json; charset=utf-8
    bodyTemplate:
      channel: "{{input.channel}}"
      text: A message from an agent # shown in notifications
      blocks:
        - type: section
          text: { type: plain_text, text: "{{input.text}}" }
    inputSchema:
      type: object
      properties:
        channel: { enum: "${slack_channels}", description: The channel's id. }
        text: { type: string, minLength: 1, maxLength: 3000, description: The message. }
      required: [channel, text]
      additionalProperties: false
    # Slack reports errors in the body of a 200 reply. The errors listed here mean that nothing was
    # posted. After any other, such as internal_error, the message may have been posted, so the call
    # fails the successWhen check and is marked unknown.
    failWhen:
      - { path: error, equals: channel_not_found }
      - { path: error, equals: not_in_channel }
      - { path: error, equals: is_archived }
      - { path: error, equals: invalid_auth }
      - { path: error, equals: token_revoked }
      - { path: error, equals: missing_scope }
      - { path: error, equals: invalid_blocks }
    successWhen:
      - { path: ok, equals: true }
    impact: { dimension: messages, amount: "1", bound: exact }
    verify:
      url: "${slack_url}/api/conversations.history?channel={{input.channel}}&latest={{response.ts}}&inclusive=true&limit=1"
      status: 200
      match:
        - { path: messages.0.ts, equals: "{{response.ts}}" }

limits:
  - name: Slack messages an hour
    dimension: messages
    period: hour
    amount: 30
    actionName: slack_post_message
