package awsendpoint

import (
	"net/http"

	"github.com/eksready/pulumi-eksready/tests/sandbox/awsproto"
	"github.com/eksready/pulumi-eksready/tests/sandbox/fault"
)

// commonErrors is how one family of services words the refusals that all share.
type commonErrors struct{ unknownKey, expiredKey, throttled, serverError awsproto.Error }

const (
	invalidToken  = "The security token included in the request is invalid."
	expiredToken  = "The security token included in the request is expired"
	internalError = "An internal error has occurred"
)

func awsError(status int, code, message string) awsproto.Error {
	return awsproto.Error{Status: status, Code: code, Message: message}
}

func commonErrorsOf(r *awsproto.Request) commonErrors {
	switch {
	case r.Service == "eks":
		return commonErrors{
			awsError(http.StatusForbidden, "UnrecognizedClientException", invalidToken),
			awsError(http.StatusForbidden, "ExpiredTokenException", expiredToken),
			awsError(http.StatusTooManyRequests, "TooManyRequestsException", "Too Many Requests"),
			awsError(http.StatusInternalServerError, "ServerException", internalError),
		}
	case r.Service == "ec2":
		const authFailure = "AWS was not able to validate the provided access credentials"
		return commonErrors{
			awsError(http.StatusUnauthorized, "AuthFailure", authFailure),
			awsError(http.StatusBadRequest, "RequestExpired", "Request has expired."),
			awsError(http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."),
			awsError(http.StatusInternalServerError, "InternalError", internalError),
		}
	case r.Form != nil:
		return commonErrors{
			awsError(http.StatusForbidden, "InvalidClientTokenId", invalidToken),
			awsError(http.StatusForbidden, "ExpiredToken", expiredToken),
			awsError(http.StatusBadRequest, "Throttling", "Rate exceeded"),
			awsError(http.StatusInternalServerError, "InternalFailure", internalError),
		}
	}
	return commonErrors{
		awsError(http.StatusBadRequest, "UnrecognizedClientException", invalidToken),
		awsError(http.StatusBadRequest, "ExpiredTokenException", expiredToken),
		awsError(http.StatusBadRequest, "ThrottlingException", "Rate exceeded"),
		awsError(http.StatusInternalServerError, "InternalFailure", internalError),
	}
}

// refusal is the reason why a call never reaches its service, or nil.
func (e *Endpoint) refusal(r *awsproto.Request, known, expired bool) *awsproto.Error {
	common, faults := commonErrorsOf(r), e.Sim.Faults
	switch {
	case !known:
		return &common.unknownKey
	case expired || faults.Has(fault.ExpiredCredentials):
		return &common.expiredKey
	case faults.HitsByChance(fault.Throttle), e.exceedsRateLimit(r):
		return &common.throttled
	case faults.HitsByChance(fault.ServerErrors):
		return &common.serverError
	}
	return e.IAM.Authorize(r)
}

// maybeStale may answer a read with what the same read found the time before.
func (e *Endpoint) maybeStale(r *awsproto.Request, fresh *awsproto.Response) *awsproto.Response {
	if r.Mutating() || r.Service == "sts" || !e.Sim.Faults.Has(fault.StaleReads) {
		return fresh
	}
	key := [...]string{r.Caller.Account, r.Region, r.Service, r.Action, r.HTTP.URL.String(), string(r.Body)}
	if earlier, seen := e.lastReads.Swap(key, fresh); seen && e.Sim.Faults.HitsByChance(fault.StaleReads) {
		return earlier.(*awsproto.Response)
	}
	return fresh
}
