/** An error whose message is written for the visitor. */
export class UserFacingError extends Error {}

/** A failure of the connection or the server, after which the same request may succeed. */
export class TransientError extends UserFacingError {}
