/**
 * Finds a project's outside calls by reading its source, and says where their failures do harm.
 *
 * @since 0.1.0
 * @category auditing
 */
export * as Audit from "./audit/Audit.js"

/**
 * Runs a program with each of its requests faulted, and reports what it did.
 *
 * @since 0.1.0
 * @category probing
 */
export * as Probe from "./audit/Probe.js"
