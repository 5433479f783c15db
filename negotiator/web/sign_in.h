// Who a visitor is, and the calls and routes by which users get and end their links, sessions and tokens.
#pragma once

#include "negotiator/web/exchange.h"

namespace allot::web {

// A request that shows nothing is a visitor with no proof. One that shows something wrong is an error.
void identify(Site& site, const HttpRequest& request, const std::function<void(Result<Visitor>)>& known);

// Returns whether the call is one of web_access.proto. `submitter` is the daemon that it came through.
bool answer_access_call(Site& site, const std::string& submitter, const Caller& caller, const Call& call,
                        const Reply& reply);

Status open_session(const ExchangePtr& exchange);
Status send_session(const ExchangePtr& exchange);
Status end_session(const ExchangePtr& exchange);
Status send_credentials(const ExchangePtr& exchange);
Status make_token(const ExchangePtr& exchange);
Status revoke_credentials(const ExchangePtr& exchange);

}  // namespace allot::web
