# Lets an agent look up a Stripe payment and refund it. A large refund waits for approval, and a
# limit caps each day's total. Save this as writ/stripe.yaml, and then run:
#   writ secrets put STRIPE_KEY --host api.stripe.com
#   writ apply
# Writ also has a built-in adapter, stripe.refund, which checks the account, mode and currency before
# it sends. Use that for MGA, ISK and UGX, which Stripe counts in different units from Writ's limits.

variables:
  stripe_url: https://api.stripe.com
  stripe_version: "2024-06-20"
  currency: usd
  refunds_per_day: 100000 # in minor units: 1,000.00
  large_refund: 10000

x-headers: &headers
  Authorization: "Bearer {{secret:STRIPE_KEY}}"
  Stripe-Version: ${stripe_version}

x-payment: &payment
  type: string
  pattern: ^pi_[A-Za-z0-9]+$
  description: The id of the payment's PaymentIntent.

actions:
  - name: stripe_get_payment
    description: Reads a payment's amount, currency and status.
    method: GET
    urlTemplate: "${stripe_url}/v1/payment_intents/{{input.payment}}"
    headers: *headers
    inputSchema:
      type: object
      properties: { payment: *payment }
      required: [payment]
      additionalProperties: false
    select: [id, amount, amount_received, currency, status, created]

  - name: stripe_refund
    description: Refunds part or all of a payment made in ${currency}. It cannot be undone.
    urlTemplate: ${stripe_url}/v1/refunds
    headers:
      <<: *headers
      Content-Type: application/x-www-form-urlencoded
      Idempotency-Key: "{{invocation.id}}"
    bodyTemplate:
      payment_intent: "{{input.payment}}"
      amount: "{{input.amount}}"
      reason: "{{input.reason}}"
      metadata: { writ_invocation: "{{invocation.id}}" }
    inputSchema:
      type: object
      properties:
        payment: *payment
        amount: { type: integer, minimum: 1, description: "In minor units, such as cents." }
        reason:
          enum: [duplicate, fraudulent, requested_by_customer]
          description: Why the payment is refunded.
      required: [payment, amount]
      additionalProperties: false
    # Stripe refunds a payment in the payment's own currency. If that is not the currency named here,
    # the amount is still counted as if it were, and the read-back does not confirm the call.
    impact: { dimension: money, unit: "${currency}", amount: input.amount, bound: exact }
    verify:
      url: "${stripe_url}/v1/refunds/{{response.id}}"
      status: 200
      match:
        - { path: status, equals: succeeded }
        - { path: amount, equals: "{{input.amount}}" }
        - { path: currency, equals: "${currency}" }

policies:
  - name: Large refunds wait for a person
    matchKind: action
    matchActionName: stripe_refund
    minAmount: ${large_refund}

limits:
  - name: Refunds a day
    dimension: money
    currency: ${currency}
    period: day
    amount: ${refunds_per_day}
    actionName: stripe_refund
