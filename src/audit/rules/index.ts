import { backoffOutlastsRound } from "./backoffOutlastsRound.js"
import { decodeUnguarded } from "./decodeUnguarded.js"
import { duplicateSubmit } from "./duplicateSubmit.js"
import { exposedSecret } from "./exposedSecret.js"
import { fallbackSharedConfig } from "./fallbackSharedConfig.js"
import { falseForNone } from "./falseForNone.js"
import { handlerUnguarded } from "./handlerUnguarded.js"
import { invalidSuppression } from "./invalidSuppression.js"
import { narrowHandler } from "./narrowHandler.js"
import { nestedRetry } from "./nestedRetry.js"
import { noTimeout } from "./noTimeout.js"
import { nullDefault } from "./nullDefault.js"
import { nullErrorField } from "./nullErrorField.js"
import { repeatablePayment } from "./repeatablePayment.js"
import { retryByMessage } from "./retryByMessage.js"
import { retryNoBackoff } from "./retryNoBackoff.js"
import { retryPermanent } from "./retryPermanent.js"
import { retryUnbounded } from "./retryUnbounded.js"
import type { Rule } from "./rule.js"
import { singleWorkerHang } from "./singleWorkerHang.js"
import { spentDeadline } from "./spentDeadline.js"
import { staleData } from "./staleData.js"
import { stateBeforeStart } from "./stateBeforeStart.js"
import { statusUnchecked } from "./statusUnchecked.js"
import { swallowedError } from "./swallowedError.js"

import { unhandledRejection } from "./unhandledRejection.js"

const ofCode: ReadonlyArray<Rule> = [
  noTimeout,
  statusUnchecked,
  decodeUnguarded,
  singleWorkerHang,
  retryPermanent,
  retryNoBackoff,
  retryUnbounded,
  nestedRetry,
  swallowedError,
  nullErrorField,
  handlerUnguarded,
  duplicateSubmit,
  fallbackSharedConfig,
  backoffOutlastsRound,
  stateBeforeStart,
  staleData,
  repeatablePayment,
  nullDefault,
  falseForNone,
  retryByMessage,
  exposedSecret,
  unhandledRejection,
  narrowHandler,
  spentDeadline
]

export const rules: ReadonlyArray<Rule> = [...ofCode, invalidSuppression(ofCode.map(({ id }) => id))]

/** Patterns that take judgement, or more than the source, to decide. */
export const notChecked: ReadonlyArray<string> = [
  "a search that falls back to its first item",
  "a test of truth that takes zero for missing",
  "a key that may be absent (the matrix shows it, with no finding)",
  "an allow or deny list that is never consulted",
  "an unknown result of a check that is taken as the good one",
  "a paginator and its caller that disagree about partial results",
  "a response whose size has no bound",
  "a signed request that uses the local clock",
  "credential set-up that fails open",
  "mocks with no spec",
  "missing breakers, uneven logging and thread safety",
  "overrides in service.yaml"
]
