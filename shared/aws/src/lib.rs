//! DynamoDB, SQS and Secrets Manager behind the engine's ports.
