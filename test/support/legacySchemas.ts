import { Schema as Legacy } from "@effect/schema"

export const legacyReviews = {
  "@effect/schema": Legacy.Struct({
    stars: Legacy.Int.pipe(Legacy.between(1, 5)).annotations({ description: "The rating" })
  })
}
