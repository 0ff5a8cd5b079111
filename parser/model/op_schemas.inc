/* From the declarations of PyTorch 2.10.0, by tools/dev.d/op_schemas.py. */
{"....W", " _empty_affine_quantized hamming_window logspace normal randint "},
{"...TT.W", " _sparse_coo_tensor_with_dims_and_tensors "},
{"...W", " _cudnn_init_dropout_state _sparse_coo_tensor_with_dims arange empty from_file full hamming_window"
    " kaiser_window linspace rand randint randn range tril_indices triu_indices "},
{"..W", " bartlett_window blackman_window empty empty_permuted empty_strided eye fft_fftfreq fft_rfftfreq full"
    " hamming_window hann_window kaiser_window ones rand randint randn randperm range zeros "},
{".T..W", " bucketize isin logspace "},
{".T.W", " empty_quantized linspace normal "},
{".TT..W", " _empty_per_channel_affine_quantized "},
{".TTW", " mkldnn_linear_backward_input "},
{".TW", " bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor float_power polygamma pow"
    " remainder special_chebyshev_polynomial_t special_chebyshev_polynomial_u special_chebyshev_polynomial_v"
    " special_chebyshev_polynomial_w special_hermite_polynomial_h special_hermite_polynomial_he"
    " special_laguerre_polynomial_l special_legendre_polynomial_p special_polygamma"
    " special_shifted_chebyshev_polynomial_t special_shifted_chebyshev_polynomial_u"
    " special_shifted_chebyshev_polynomial_v special_shifted_chebyshev_polynomial_w special_xlog1py special_xlogy"
    " special_zeta xlogy "},
{".W", " _efficientzerotensor arange bartlett_window blackman_window eye hamming_window hann_window kaiser_window"
    " ones rand randn randperm scalar_tensor sparse_coo_tensor zeros "},
{"L........W", " _cudnn_rnn_flatten_weight "},
{"L....W", " _nested_tensor_from_tensor_list "},
{"L..W", " _chunk_cat "},
{"L..X", " _foreach_norm "},
{"L.W", " _stack cat concat concatenate stack "},
{"L.X", " _foreach_add _foreach_clamp_max _foreach_clamp_min _foreach_div _foreach_maximum _foreach_minimum"
    " _foreach_mul _foreach_pow _foreach_sub "},
{"LL.X", " _foreach_add _foreach_copy _foreach_lerp _foreach_sub "},
{"LLL.X", " _foreach_addcdiv _foreach_addcmul "},
{"LLLTX", " _foreach_addcdiv _foreach_addcmul "},
{"LLLX", " _foreach_lerp "},
{"LLX", " _foreach_clamp_max _foreach_clamp_min _foreach_div _foreach_maximum _foreach_minimum _foreach_mul"
    " _foreach_pow "},
{"LT.X", " _foreach_add "},
{"LTT.X", " quantize_per_tensor "},
{"LTX", " _foreach_div _foreach_mul "},
{"LW", " block_diag chain_matmul column_stack dstack hstack linalg_multi_dot row_stack vstack "},
{"LWTX", " _amp_foreach_non_finite_check_and_unscale "},
{"LX", " _foreach_abs _foreach_acos _foreach_asin _foreach_atan _foreach_ceil _foreach_cos _foreach_cosh _foreach_erf"
    " _foreach_erfc _foreach_exp _foreach_expm1 _foreach_floor _foreach_frac _foreach_lgamma _foreach_log"
    " _foreach_log10 _foreach_log1p _foreach_log2 _foreach_max _foreach_neg _foreach_reciprocal _foreach_round"
    " _foreach_rsqrt _foreach_sigmoid _foreach_sign _foreach_sin _foreach_sinh _foreach_sqrt _foreach_tan"
    " _foreach_tanh _foreach_trunc _foreach_zero dequantize "},
{"LXX.......ttX", " _fused_sgd "},
{"LXX..T....ttX", " _fused_sgd "},
{"LXXLT....ttX", " _fused_adagrad "},
{"LXXX.....ttX", " _fused_adagrad "},
{"LXXXXL.......ttX", " _fused_adam _fused_adamw "},
{"LXXXXLT......ttX", " _fused_adam _fused_adamw "},
{"T......W", " avg_pool2d avg_pool3d upsample_trilinear3d_backward "},
{"T.....W", " _upsample_bicubic2d_aa_backward _upsample_bilinear2d_aa_backward _upsample_nearest_exact3d_backward"
    " avg_pool1d col2im mkldnn_max_pool2d mkldnn_max_pool3d mkldnn_reorder_conv2d_weight"
    " mkldnn_reorder_conv3d_weight quantized_max_pool1d quantized_max_pool2d quantized_max_pool3d"
    " slice_backward upsample_bicubic2d_backward upsample_bilinear2d_backward upsample_nearest3d_backward"
    " upsample_trilinear3d "},
{"T.....WW", " max_pool2d_with_indices max_pool3d_with_indices "},
{"T....TW", " elu_backward "},
{"T....W", " _upsample_bicubic2d_aa _upsample_bilinear2d_aa _upsample_nearest_exact2d_backward"
    " _upsample_nearest_exact3d cudnn_affine_grid_generator cudnn_affine_grid_generator_backward"
    " diagonal_backward im2col linalg_matrix_norm linalg_norm linalg_vector_norm nanquantile native_norm norm"
    " quantile randint_like set slice_copy unfold_backward upsample_bicubic2d upsample_bilinear2d"
    " upsample_linear1d_backward upsample_nearest2d_backward upsample_nearest3d "},
{"T....WW", " fake_quantize_per_tensor_affine_cachemask topk "},
{"T....WWW", " unique_dim "},
{"T....tW", " searchsorted "},
{"T...W", " _c10d_functional::reduce_scatter_tensor_out _fft_c2c _fft_c2r _fft_r2c _foobar _sparse_csr_prod"
    " _sparse_csr_sum _to_sparse _upsample_nearest_exact1d_backward _upsample_nearest_exact2d argsort"
    " as_strided_copy cauchy diag_embed diagonal_copy elu fft_fft fft_fft2 fft_fftn fft_hfft fft_hfft2"
    " fft_hfftn fft_ifft fft_ifft2 fft_ifftn fft_ihfft fft_ihfft2 fft_ihfftn fft_irfft fft_irfft2 fft_irfftn"
    " fft_rfft fft_rfft2 fft_rfftn hash_tensor histc isin linalg_matrix_rank linalg_pinv log_normal logspace"
    " mean multinomial nan_to_num nanmean nansum narrow_copy norm normal prod quantize_per_tensor randint_like"
    " random renorm select_backward sparse_resize sparse_resize_and_clear std sum unfold_copy uniform"
    " upsample_bilinear2d upsample_linear1d upsample_nearest1d_backward upsample_nearest2d var "},
{"T...WW", " kthvalue sort std_mean var_mean "},
{"T...WWW", " _linalg_svd _unique2 unique_consecutive unique_dim_consecutive "},
{"T..TTTT...TTTTTTTTt.W", " _transformer_encoder_layer_fwd "},
{"T..TWW", " fractional_max_pool2d fractional_max_pool3d "},
{"T..W", " _add_relu _c10d_functional::all_gather_into_tensor_out _convert_indices_from_coo_to_csr _log_softmax"
    " _make_per_tensor_quantized_tensor _mkldnn_transpose _reshape_alias_copy _resize_output _softmax"
    " _sparse_log_softmax _sparse_softmax _to_copy _to_dense _to_sparse_bsc _to_sparse_bsr"
    " _upsample_nearest_exact1d add affine_grid_generator all amax amin any argmax argmin bernoulli clamp clip"
    " constant_pad_nd cumprod cumsum div expand_copy exponential frobenius_norm full_like geometric hardtanh"
    " linalg_matrix_rank linalg_pinv linspace log_softmax logsumexp new_empty_strided new_full nonzero_static"
    " norm normal nuclear_norm quantize_per_tensor_dynamic rand_like randint_like randn_like random resize roll"
    " rot90 rsub select_copy softmax softplus special_logsumexp sub threshold to_padded_tensor transpose_copy"
    " upsample_nearest1d upsample_nearest2d "},
{"T..WW", " _aminmax _fused_dropout _linalg_eigh _unique aminmax linalg_cholesky_ex max median min mode nanmedian"
    " native_dropout sort "},
{"T..WWW", " linalg_ldl_factor_ex linalg_lu_factor_ex linalg_svd svd "},
{"T..X", " split_copy split_with_sizes_copy unsafe_split unsafe_split_with_sizes "},
{"T..t.W", " _histogramdd_from_bin_cts "},
{"T..t.WW", " histogram "},
{"T..t.X", " _histogramdd_bin_edges "},
{"T..ttW", " diff "},
{"T.T..W", " _index_put_impl scatter "},
{"T.T.W", " gather index_fill index_put scatter "},
{"T.TT..W", " index_reduce scatter_reduce "},
{"T.TT.W", " index_add scatter "},
{"T.TTW", " index_copy index_fill scatter scatter_add "},
{"T.TW", " index_select "},
{"T.W", " __lshift__ __rshift__ _adaptive_avg_pool2d _adaptive_avg_pool3d _coalesced _fw_primal_copy _logcumsumexp"
    " _mkldnn_reshape _pdist_forward _pin_memory _sample_dirichlet _sparse_broadcast_to_copy _sparse_sum"
    " _standard_gamma _test_optional_filled_intlist _test_optional_floatlist _test_optional_intlist _to_sparse"
    " _to_sparse_csc _to_sparse_csr _unsafe_view adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d"
    " bernoulli bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor celu channel_shuffle"
    " cholesky cholesky_inverse clamp_max clamp_min clone copysign count_nonzero diag div empty_like eq fill flip"
    " float_power floor_divide fmod ge gelu glu greater greater_equal gt hardshrink index le leaky_relu less"
    " less_equal linalg_cholesky linalg_cond linalg_eigvalsh linalg_matrix_power linalg_svdvals linalg_tensorinv"
    " logcumsumexp logit lt matrix_power mean mkldnn_adaptive_avg_pool2d mul mvlgamma native_norm ne new_empty"
    " new_ones new_zeros norm not_equal nuclear_norm ones_like permute_copy pixel_shuffle pixel_unshuffle poisson"
    " pow prod rand_like randn_like random reflection_pad1d reflection_pad2d reflection_pad3d remainder repeat"
    " repeat_interleave replication_pad1d replication_pad2d replication_pad3d round set softshrink"
    " special_chebyshev_polynomial_t special_chebyshev_polynomial_u special_chebyshev_polynomial_v"
    " special_chebyshev_polynomial_w special_hermite_polynomial_h special_hermite_polynomial_he"
    " special_laguerre_polynomial_l special_legendre_polynomial_p special_logit special_multigammaln"
    " special_round special_shifted_chebyshev_polynomial_t special_shifted_chebyshev_polynomial_u"
    " special_shifted_chebyshev_polynomial_v special_shifted_chebyshev_polynomial_w special_xlog1py special_xlogy"
    " special_zeta squeeze_copy sum to_mkldnn tril triu unsqueeze_copy view_copy xlogy zeros_like "},
{"T.WW", " adaptive_max_pool2d adaptive_max_pool3d batch_norm_stats cummax cummin linalg_eigh linalg_inv_ex"
    " linalg_ldl_factor linalg_lu_factor linalg_qr qr "},
{"T.WWW", " linalg_lu "},
{"T.X", " unbind_copy "},
{"T.tt.WWW", " native_layer_norm "},
{"T.ttt...W", " segment_reduce "},
{"TL.TTtTttt.........tT.WWWX", " _cudnn_rnn_backward "},
{"TL.TTtTttt........tT.WWWX", " miopen_rnn_backward "},
{"TL.Tt........tWWWWW", " miopen_rnn "},
{"TL.tTt.........tWWWWW", " _cudnn_rnn "},
{"TLL......WWWWWW", " _lstm_mps "},
{"TLt.W", " _histogramdd_from_bin_tensors "},
{"TT........W", " cudnn_convolution_transpose "},
{"TT.......W", " cudnn_convolution "},
{"TT......W", " avg_pool2d_backward avg_pool3d_backward "},
{"TT.....TW", " max_pool2d_with_indices_backward max_pool3d_with_indices_backward "},
{"TT.....W", " _mps_convolution_transpose max_pool2d_backward "},
{"TT.....WW", " _cudnn_ctc_loss "},
{"TT....W", " slice_scatter "},
{"TT....WW", " _ctc_loss "},
{"TT...W", " _grid_sampler_2d_cpu_fallback as_strided_scatter diagonal_scatter embedding embedding_dense_backward"
    " grid_sampler_2d grid_sampler_3d linalg_solve_triangular max_unpool3d nanquantile quantile "},
{"TT...WW", " triangular_solve "},
{"TT...tW", " searchsorted "},
{"TT..TW", " fractional_max_pool2d_backward fractional_max_pool3d_backward "},
{"TT..W", " _cdist_forward _convert_indices_from_csr_to_coo _log_softmax_backward_data _masked_softmax"
    " _softmax_backward_data _spdiags bucketize embedding_renorm hardtanh_backward huber_loss isin"
    " leaky_relu_backward logspace randint_like select_scatter smooth_l1_loss softplus_backward tensordot "},
{"TT..WW", " linalg_solve_ex "},
{"TT..WWW", " lu_unpack "},
{"TT..WWWW", " _linalg_solve_ex linalg_lstsq "},
{"TT..t.W", " multi_margin_loss "},
{"TT.TTtt.WWW", " native_layer_norm_backward "},
{"TT.TW", " _pdist_backward _sparse_log_softmax_backward_data _sparse_softmax_backward_data "},
{"TT.W", " _add_relu _cholesky_solve_helper _copy_from _make_dual_copy _masked_scale _nested_from_padded"
    " _nested_tensor_from_mask _new_zeros_with_same_feature_meta _sparse_mask_projection _sparse_sum_backward"
    " add bernoulli binomial bmm cholesky_solve copy copy_sparse_to_sparse cross dist div divide gelu_backward"
    " glu_backward hardshrink_backward lerp linalg_cross linalg_matrix_rank linalg_pinv linalg_solve"
    " linalg_tensorsolve linalg_vecdot linspace logit_backward masked_fill max_unpool2d mm mse_loss"
    " multilabel_margin_loss native_dropout_backward normal randint_like reflection_pad1d_backward"
    " reflection_pad2d_backward reflection_pad3d_backward replication_pad1d_backward replication_pad2d_backward"
    " replication_pad3d_backward resize_as rsub soft_margin_loss softshrink_backward sub subtract take_along_dim"
    " threshold_backward "},
{"TT.WW", " _pack_padded_sequence _weight_norm_interface multilabel_margin_loss_forward "},
{"TT.WWW", " _transform_bias_rescale_qkv "},
{"TT.WWWWW", " _thnn_fused_gru_cell_backward "},
{"TT.t....W", " slow_conv_transpose2d slow_conv_transpose3d "},
{"TT.t...W", " _conv_depthwise2d conv_depthwise3d slow_conv_dilated2d slow_conv_dilated3d "},
{"TT.t..W", " _slow_conv2d_forward slow_conv3d slow_conv3d_forward thnn_conv2d "},
{"TTL..L..t...W", " _scaled_mm_v2 "},
{"TTT........WWW", " convolution_backward "},
{"TTT.......WWW", " convolution_backward_overrideable "},
{"TTT......WW", " mps_convolution_transpose_backward "},
{"TTT.....W", " _trilinear mkldnn_max_pool2d_backward mkldnn_max_pool3d_backward "},
{"TTT.....WWW", " mps_convolution_backward "},
{"TTT....W", " _fake_quantize_learnable_per_channel_affine rrelu_with_noise_backward "},
{"TTT....WW", " grid_sampler_2d_backward grid_sampler_3d_backward "},
{"TTT....WWW", " _slow_conv2d_backward "},
{"TTT...W", " _addmm_activation _fake_quantize_learnable_per_tensor_affine addmm baddbmm "},
{"TTT...WW", " fake_quantize_per_channel_affine_cachemask "},
{"TTT...WWW", " _slow_conv2d_backward "},
{"TTT...t..WWWW", " _embedding_bag _embedding_bag_forward_only "},
{"TTT..TT..W", " _ctc_loss_backward "},
{"TTT..TTTTt...WW", " _native_multi_head_attention "},
{"TTT..TTTTtW", " _triton_multi_head_attention "},
{"TTT..W", " _sparse_addmm addbmm addmm addmv addr baddbmm huber_loss_backward linalg_lu_solve ormqr"
    " quantize_per_channel smooth_l1_loss_backward sparse_sampled_addmm sspaddmm "},
{"TTT..t.W", " multi_margin_loss_backward "},
{"TTT.TW", " _cdist_backward multilabel_margin_loss_backward "},
{"TTT.W", " _make_per_channel_quantized_tensor _masked_softmax_backward _triton_scaled_dot_attention addcdiv addcmul"
    " conv_tbc glu_jvp linalg_ldl_solve mse_loss_backward put quantize_per_tensor soft_margin_loss_backward "},
{"TTT.WW", " matmul_backward mkldnn_linear_backward_weights "},
{"TTT.WWW", " linear_backward mkldnn_linear_backward "},
{"TTT.t....W", " cudnn_convolution_add_relu "},
{"TTT.tt..W", " _segment_reduce_backward "},
{"TTTT..WW", " _ctc_loss _fake_quantize_per_tensor_affine_cachemask_tensor_qparams "},
{"TTTT.WW", " _weight_norm_interface_backward "},
{"TTTTT...t.W", " _embedding_bag_dense_backward "},
{"TTTTT..W", " _embedding_bag_per_sample_weights_backward "},
{"TTTTT.W", " glu_backward_jvp "},
{"TTTTTTT.........WWWW", " mkldnn_rnn_layer "},
{"TTTTTTTTTTttt.........TWWWWWWW", " mkldnn_rnn_layer_backward "},
{"TTTTW", " _nested_view_from_buffer_copy "},
{"TTTTt.....WWW", " native_group_norm_backward "},
{"TTTTt...WWWW", " batch_norm_backward_reduce "},
{"TTTTtTTTW", " batch_norm_backward_elemt "},
{"TTTTtt..W", " _scaled_mm "},
{"TTTW", " _dirichlet_grad adaptive_max_pool2d_backward adaptive_max_pool3d_backward fbgemm_linear_fp16_weight lerp"
    " log_sigmoid_backward lu_solve masked_fill masked_scatter where "},
{"TTTWW", " cudnn_grid_sampler_backward "},
{"TTTWWWW......", " _fused_moving_avg_obs_fq_helper fused_moving_avg_obs_fake_quant "},
{"TTTWWWW......WW", " _fused_moving_avg_obs_fq_helper "},
{"TTTt..TW", " nll_loss2d_backward nll_loss_backward "},
{"TTTt.W", " binary_cross_entropy_backward "},
{"TTTt.ttW", " _nested_view_from_jagged_copy "},
{"TTTtt...WW", " batch_norm_gather_stats "},
{"TTTtt..TWW", " batch_norm_gather_stats_with_counts "},
{"TTTttWW", " _thnn_fused_gru_cell "},
{"TTTttWWW", " _thnn_fused_lstm_cell "},
{"TTTtttt.TWWW", " cudnn_batch_norm_backward "},
{"TTTtttt.WWW", " miopen_batch_norm_backward "},
{"TTW", " __lshift__ __rshift__ _adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward"
    " _compute_linear_combination _copy_from_and_resize _euclidean_dist _int_mm"
    " _nested_from_padded_and_nested_example _sparse_sparse_matmul _standard_gamma_grad _test_functorch_fallback"
    " adaptive_avg_pool3d_backward arctan2 atan2 bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift"
    " bitwise_xor bmm clamp_max clamp_min complex copysign cudnn_grid_sampler div divide dot eq fill float_power"
    " floor_divide fmax fmin fmod gcd ge ger greater greater_equal gt hardsigmoid_backward hardswish_backward"
    " heaviside hspmm hypot igamma igammac inner kron lcm ldexp le less less_equal linalg_householder_product"
    " linalg_matmul logaddexp logaddexp2 logical_and logical_or logical_xor lt masked_select matmul max maximum"
    " min minimum mkldnn_adaptive_avg_pool2d_backward mm mul multiply mv ne nextafter not_equal orgqr outer polar"
    " pow remainder resize_as_sparse set sigmoid_backward silu_backward sparse_mask"
    " special_chebyshev_polynomial_t special_chebyshev_polynomial_u special_chebyshev_polynomial_v"
    " special_chebyshev_polynomial_w special_gammainc special_gammaincc special_hermite_polynomial_h"
    " special_hermite_polynomial_he special_laguerre_polynomial_l special_legendre_polynomial_p"
    " special_shifted_chebyshev_polynomial_t special_shifted_chebyshev_polynomial_u"
    " special_shifted_chebyshev_polynomial_v special_shifted_chebyshev_polynomial_w special_xlog1py special_xlogy"
    " special_zeta take tanh_backward true_divide vdot xlogy "},
{"TTt..........W", " _convolution "},
{"TTt.......W", " miopen_convolution_transpose "},
{"TTt......W", " convolution convolution_overrideable miopen_convolution miopen_depthwise_convolution "},
{"TTt....W", " _mps_convolution cudnn_convolution_relu mkldnn_convolution "},
{"TTt..W", " _nnpack_spatial_convolution nll_loss nll_loss2d "},
{"TTt..WW", " nll_loss2d_forward nll_loss_forward "},
{"TTt.W", " binary_cross_entropy "},
{"TTt.WW", " histogram "},
{"TTtW", " fbgemm_linear_fp16_weight_fp32_activation linear mkldnn_linear "},
{"TTtt.W", " binary_cross_entropy_with_logits "},
{"TTttt...WWW", " miopen_batch_norm "},
{"TTttt...WWWW", " cudnn_batch_norm "},
{"TTttttt...WWW", " native_batch_norm_backward "},
{"TW", " _coalesce _conj_copy _conj_physical _indices_copy _neg_view_copy _nested_get_values_copy _nested_tensor_size"
    " _nested_tensor_storage_offsets _nested_tensor_strides _test_autograd_multiple_dispatch"
    " _test_autograd_multiple_dispatch_view_copy _test_warn_in_autograd _values_copy abs absolute acos acosh"
    " alias_copy all angle any arccos arccosh arcsin arcsinh arctan arctanh asin asinh atan atanh bitwise_not"
    " ccol_indices_copy ceil col_indices_copy conj_physical cos cosh crow_indices_copy deg2rad dequantize"
    " detach_copy digamma erf erfc erfinv exp exp2 expm1 fix floor frac hardsigmoid hardswish i0 indices_copy"
    " int_repr inverse isinf isnan isneginf isposinf lgamma lift lift_fresh_copy linalg_det linalg_eigvals"
    " linalg_inv linalg_matrix_exp log log10 log1p log2 log_sigmoid logical_not max median min mish msort"
    " nanmedian neg negative nonzero q_per_channel_scales q_per_channel_zero_points rad2deg reciprocal relu round"
    " row_indices_copy rsqrt set sgn sigmoid sign signbit silu sin sinc sinh special_airy_ai special_bessel_j0"
    " special_bessel_j1 special_bessel_y0 special_bessel_y1 special_digamma special_entr special_erf special_erfc"
    " special_erfcx special_erfinv special_exp2 special_expit special_expm1 special_gammaln special_i0 special_i0e"
    " special_i1 special_i1e special_log1p special_log_ndtr special_modified_bessel_i0 special_modified_bessel_i1"
    " special_modified_bessel_k0 special_modified_bessel_k1 special_ndtr special_ndtri special_psi"
    " special_scaled_modified_bessel_k0 special_scaled_modified_bessel_k1 special_sinc special_spherical_bessel_j0"
    " sqrt square squeeze_copy t_copy tan tanh trace trunc values_copy view_as_complex_copy view_as_real_copy zero "},
{"TW....", " rrelu_with_noise "},
{"TW....W", " rrelu_with_noise "},
{"TWT...W", " _amp_update_scale "},
{"TWW", " _aminmax frexp geqrf linalg_eig linalg_slogdet log_sigmoid_forward slogdet "},
{"TWW.", " _cummax_helper _cummin_helper "},
{"TWWW", " _linalg_det "},
{"TWWWW", " _linalg_slogdet "},
{"Tt.W", " bincount "},
{"Ttt.....WWW", " native_group_norm "},
{"Ttt...WWW", " _native_batch_norm_legit "},
{"Ttt.W", " linalg_matrix_rank linalg_pinv "},
{"Ttt.WW", " batch_norm_update_stats "},
{"TttTT...W", " quantized_batch_norm "},
{"TttTT..WWW", " _native_batch_norm_legit_no_training "},
{"TttTT.W", " batch_norm_elemt "},
{"TttW", " clamp clip "},
{"TttWW..", " _batch_norm_with_update "},
{"TttWW...", " _native_batch_norm_legit "},
{"TttWW...WWW", " _native_batch_norm_legit "},
{"TttWW..WWWW", " _batch_norm_with_update "},
{"Ttttt...WWW", " native_batch_norm "},
{"Ttttt..WWWW", " _batch_norm_no_update "},
{"W", " retain_grad "},
{"W.", " record_stream "},
{"WT", " set_data "},
{"WW....", " rrelu_with_noise_ "},
{"WWT...", " _amp_update_scale_ "},
{"X.", " sort "},
{"XT", " remove "},
{"XWT", " _amp_foreach_non_finite_check_and_unscale_ "},
{"XXX.......tt", " _fused_sgd_ "},
{"XXX..T....tt", " _fused_sgd_ "},
{"XXXLT....tt", " _fused_adagrad_ "},
{"XXXX.....tt", " _fused_adagrad_ "},
{"XXXXXL.......tt", " _fused_adam_ _fused_adamw_ "},
{"XXXXXLT......tt", " _fused_adam_ _fused_adamw_ "},
{"ttTTT.WWW", " _thnn_fused_lstm_cell_backward_impl "},
{"tttTTTTLL......WXX", " lstm_mps_backward "},
