import { dual } from "effect/Function"
import * as Schedule from "effect/Schedule"

export const intersect = dual(2, (first, second) => Schedule.max([first, second]))
