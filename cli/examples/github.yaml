# Lets an agent read, open and close the issues of one GitHub repository, within limits.
# Save this as writ/github.yaml, and then run:
#   writ secrets put GITHUB_TOKEN --host api.github.com
#   writ apply --var repository=OWNER/NAME

variables:
  github_url: https://api.github.com
  repository: OWNER/NAME

x-headers: &headers
  Authorization: "Bearer {{secret:GITHUB_TOKEN}}"
  Accept: application/vnd.github+json
  X-GitHub-Api-Version: "2022-11-28"

x-number: &number { type: integer, minimum: 1, description: The issue's number. }

x-one-change: &one-change { dimension: resource_mutations, amount: "1", bound: exact }

actions:
  - name: github_get_issue
    description: Reads an issue of ${repository}.
    method: GET
    urlTemplate: &issue "${github_url}/repos/${repository}/issues/{{input.number}}"
    headers: *headers
    inputSchema:
      type: object
      properties: { number: *number }
      required: [number]
      additionalProperties: false
    select: [number, title, body, state, html_url, user.login, labels.*.name]

  - name: github_open_issue
    description: Opens an issue in ${repository}, and so notifies its watchers.
    urlTemplate: ${github_url}/repos/${repository}/issues
    headers: *headers
    inputSchema:
      type: object
      properties:
        title: { type: string, minLength: 1, maxLength: 256, description: One line. }
        body: { type: string, maxLength: 65536, description: The text in Markdown. }
      required: [title]
      additionalProperties: false
    select: [number, html_url]
    impact: *one-change
    verify:
      url: "${github_url}/repos/${repository}/issues/{{response.number}}"
      status: 200
      match:
        - { path: title, equals: "{{input.title}}" }

  - name: github_close_issue
    description: Closes an issue of ${repository}.
    method: PATCH
    urlTemplate: *issue
    headers: *headers
    bodyTemplate: { state: closed, state_reason: "{{input.reason}}" }
    inputSchema:
      type: object
      properties:
        number: *number
        reason: { enum: [completed, not_planned], default: completed, description: Why. }
      required: [number]
      additionalProperties: false
    select: [number, state, html_url]
    impact: *one-change
    # This read-back uses nothing from GitHub's reply, so it also settles a call whose reply was lost.
    verify:
      url: *issue
      status: 200
      match:
        - { path: state, equals: closed }

limits:
  - name: Issues opened by one agent an hour
    dimension: resource_mutations
    period: hour
    amount: 10
    scope: agent
    actionName: github_open_issue
  - name: Issues closed a day
    dimension: resource_mutations
    period: day
    amount: 50
    actionName: github_close_issue
