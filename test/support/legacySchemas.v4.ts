/** `@effect/schema` needs Effect 3. */
export const legacyReviews = {}
